"""The items of OpenAI's Responses API and Agents SDK that are not messages with a role."""

from leeboard.monitor.turns import Turn
from leeboard.transcripts.content import tool_call, tool_result
from leeboard.transcripts.items import Json
from leeboard.transcripts.values import first


def read(record: Json) -> Turn | None:
    kind = record.get("type")
    if not isinstance(kind, str) or "role" in record or "speaker" in record:
        return None
    if kind.endswith("_call_output"):
        return Turn("tool", tool_results=(tool_result(record),), role="tool")
    if kind.endswith("_call") and ("call_id" in record or "status" in record):
        arguments = first(record, "arguments", "input", "action", "operation", "code", "queries")
        call = tool_call({"name": kind.removesuffix("_call"), **record, "arguments": arguments})
        return Turn("assistant", tool_calls=(call,))
    return None
