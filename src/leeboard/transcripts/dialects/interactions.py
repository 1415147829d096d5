"""The steps of Gemini's Interactions API. Its calls are written as the Responses API's are."""

from leeboard.monitor.turns import Turn
from leeboard.transcripts.content import read_content, role_of, tool_result
from leeboard.transcripts.items import Json

_SPEAKERS = {"system_input": "system", "user_input": "user", "model_output": "model"}


def read(record: Json) -> Turn | None:
    kind = str(record.get("type"))
    if (speaker := _SPEAKERS.get(kind)) and "content" in record:
        return read_content(record["content"]).turn(speaker, role_of(speaker))
    if kind.endswith("_result") and record.keys() >= {"call_id", "result"}:
        return Turn("tool", tool_results=(tool_result(record),), role="tool")
    return None
