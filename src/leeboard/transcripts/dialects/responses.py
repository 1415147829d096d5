"""The items of OpenAI's Responses API and Agents SDK that are not messages with a role."""

from leeboard.monitor.turns import Turn
from leeboard.transcripts.content import tool_call, tool_result
from leeboard.transcripts.items import Json
from leeboard.transcripts.values import first

_ARGUMENTS = (
    "arguments",
    "input",
    "actions",
    "revised_prompt",
    "action",
    "operation",
    "code",
    "queries",
)
_CALL_MARKS = frozenset(("call_id", "status", "arguments"))


def read(record: Json) -> Turn | None:
    kind = record.get("type")
    if not isinstance(kind, str) or "role" in record or "speaker" in record:
        return None
    if kind.endswith("_call_output") or kind in ("tool_search_output", "program_output"):
        result = tool_result({"text": record.get("tools"), **record})
        return Turn("tool", tool_results=(result,), role="tool")
    if kind.endswith(("_call", "program")) and not _CALL_MARKS.isdisjoint(record):
        arguments = first(record, *_ARGUMENTS)
        call = tool_call({"name": kind.removesuffix("_call"), **record, "arguments": arguments})
        # A tool that OpenAI runs itself has its result in the same item.
        output = first(record, "output", "outputs", "results")
        ran = output is not None or record.get("error")
        results = (tool_result({**record, "output": output}),) if ran else ()
        return Turn("assistant", tool_calls=(call,), tool_results=results)
    return None
