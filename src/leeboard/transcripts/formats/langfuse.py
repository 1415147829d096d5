"""Langfuse's traces and observations, as its page, API and batch exports give them."""

from leeboard.monitor.turns import ToolCall, ToolResult
from leeboard.transcripts.content import arguments_text, output_text
from leeboard.transcripts.items import Call, Item, Json, Span, ToolRun
from leeboard.transcripts.messages import read_prompt, read_reply
from leeboard.transcripts.values import (
    billed,
    count,
    dig,
    first,
    label,
    mapping,
    mappings,
    moment,
    total,
    unpacked,
)


def read(record: Json) -> list[Item] | None:
    if "type" in record and ("startTime" in record or "start_time" in record):
        return (
            _observation(record, {}) if str(record["type"]).isupper() and _is_ours(record) else None
        )
    if "observations" not in record and "trace" not in record:
        return None
    trace = mapping(record.get("trace")) or record
    observations = mappings(record.get("observations")) or mappings(trace.get("observations"))
    if not any(map(_is_ours, observations)):
        return None
    return [item for observation in observations for item in _observation(observation, trace)]


def _is_ours(observation: Json) -> bool:
    return "type" in observation and not {"traceId", "trace_id", "input"}.isdisjoint(observation)


def _tokens(record: Json) -> int | None:
    """The kinds of usage have names of the user's own, and add up to the total."""
    if details := mapping(unpacked(first(record, "usageDetails", "usage_details"))):
        return count(first(details, "total", "total_tokens")) or total(map(count, details.values()))
    if dig(record, "usage", "unit") not in (None, "TOKENS"):
        return None
    return billed(record.get("usage") or first(record, "totalUsage", "totalTokens"))


def _observation(record: Json, trace: Json) -> list[Item]:
    span = Span(
        trace=label(first(record, "traceId", "trace_id") or trace.get("id")),
        session=label(first(record, "sessionId", "session_id") or trace.get("sessionId")),
        start=moment(first(record, "startTime", "start_time")),
        id=label(record.get("id")),
        parent=label(first(record, "parentObservationId", "parent_observation_id")),
    )
    sent, received = record.get("input"), record.get("output")
    if record.get("type") == "GENERATION":
        return [Call(span, read_prompt(sent), read_reply(received), _tokens(record))]
    if record.get("type") != "TOOL":
        return []
    output = unpacked(received) or first(record, "statusMessage", "status_message")
    output = mapping(output).get("content", output)
    call = ToolCall(label(record.get("name")) or "tool", arguments_text(sent))
    return [
        ToolRun(span, call, ToolResult(output_text(output), None, record.get("level") == "ERROR"))
    ]
