"""Langfuse's traces and observations, as its page, API and batch exports give them."""

from leeboard.monitor.turns import ToolCall, ToolResult
from leeboard.transcripts.content import arguments_text, output_text
from leeboard.transcripts.items import Call, Item, Json, Span, ToolRun
from leeboard.transcripts.messages import read_prompt, read_reply
from leeboard.transcripts.values import billed, first, label, mapping, mappings, moment, unpacked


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
        usage = unpacked(first(record, "usageDetails", "usage_details")) or record.get("usage")
        tokens = billed(usage or first(record, "totalUsage", "totalTokens"))
        return [Call(span, read_prompt(sent), read_reply(received), tokens)]
    if record.get("type") != "TOOL":
        return []
    output = unpacked(received) or first(record, "statusMessage", "status_message")
    output = mapping(output).get("content", output)
    call = ToolCall(label(record.get("name")) or "tool", arguments_text(sent))
    return [
        ToolRun(span, call, ToolResult(output_text(output), None, record.get("level") == "ERROR"))
    ]
