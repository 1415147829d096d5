"""Spans with OpenTelemetry GenAI or OpenInference attributes.

They may come as OTLP JSON, from the SDK's console exporter, or as Phoenix's flat rows.
"""

from typing import Any

from leeboard.monitor.turns import ToolCall, ToolResult, Turn
from leeboard.transcripts.content import arguments_text, output_text, read_content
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

_MARKS = frozenset(("spanId", "span_id", "context.span_id", "attributes"))
_CONVENTIONS = frozenset(("gen_ai", "openinference", "llm"))
_MODEL_OPERATIONS = (None, "chat", "text_completion", "generate_content")
_FAILED = (2, "STATUS_CODE_ERROR", "ERROR")
_WRAPPERS = ("message", "tool_call", "message_content")
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CACHED = ("cache_read_input_tokens", "cache_creation_input_tokens")
_MAX_KEY_PARTS = 16


def read(record: Json) -> list[Item] | None:
    if _MARKS.isdisjoint(record) or "speaker" in record or "role" in record:
        return None
    span, attributes = _span(record), _attributes(record)
    is_span = span.id and span.trace and ("attributes" in record or "kind" in record)
    if not is_span and _CONVENTIONS.isdisjoint(attributes):
        return None
    gen_ai = mapping(attributes.get("gen_ai"))
    session = dig(gen_ai, "conversation", "id") or dig(attributes, "session", "id")
    span = span._replace(session=label(session))
    kind = dig(attributes, "openinference", "span", "kind") or record.get("span_kind")
    operation = dig(gen_ai, "operation", "name")
    if kind == "TOOL" or operation == "execute_tool":
        return [_tool_run(record, span, attributes)]
    if kind == "LLM" or (kind is None and dig(attributes, "llm", "input_messages")):
        call = _open_inference_call(span, attributes)
    elif operation in _MODEL_OPERATIONS:
        call = _gen_ai_call(record, span, gen_ai)
    else:
        return []
    return [call] if call.inputs or call.outputs else []


def _span(record: Json) -> Span:
    context = mapping(record.get("context"))
    return Span(
        trace=label(first(record, "traceId", "trace_id", "context.trace_id"))
        or label(context.get("trace_id")),
        start=moment(first(record, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        id=label(first(record, "spanId", "span_id", "context.span_id") or context.get("span_id")),
        parent=label(first(record, "parentSpanId", "parent_span_id", "parent_id")),
    )


def _open_inference_call(span: Span, attributes: Json) -> Call:
    llm = mapping(attributes.get("llm"))
    inputs = read_prompt(_listed(llm.get("input_messages")) or dig(attributes, "input", "value"))
    outputs = read_reply(_listed(llm.get("output_messages")) or dig(attributes, "output", "value"))
    counts = mapping(llm.get("token_count"))
    usage = {"input": counts.get("prompt"), "output": counts.get("completion"), **counts}
    return Call(span, inputs, outputs, billed(usage))


def _gen_ai_call(record: Json, span: Span, gen_ai: Json) -> Call:
    """The conventions have moved from numbered attributes, through events, to lists of messages."""
    sent, received = [], []
    for event in mappings(record.get("events")):
        fields, name = _attributes(event), str(event.get("name"))
        gen_ai = {**mapping(fields.get("gen_ai")), **gen_ai}
        body = mapping(unpacked(dig(fields, "gen_ai", "event", "content"))) or fields
        if name in _EVENT_ROLES:
            message = {**body, "content": unpacked(body.get("content"))}
            sent.append({"role": _EVENT_ROLES[name], "tool_call_id": body.get("id"), **message})
        elif name == "gen_ai.choice":
            reply = unpacked(body.get("message"))
            received.append({"content": reply} if isinstance(reply, list) else reply)
    system = read_content(unpacked(gen_ai.get("system_instructions"))).text
    inputs = read_prompt(dig(gen_ai, "input", "messages") or _listed(gen_ai.get("prompt")) or sent)
    outputs = dig(gen_ai, "output", "messages") or _listed(gen_ai.get("completion")) or received
    opening = [Turn("system", system, role="system")] if system else []
    choices = count(dig(gen_ai, "request", "choice", "count")) or 1
    replies = read_reply(outputs)[: 1 if choices > 1 else None]
    return Call(span, opening + inputs, replies, _tokens(mapping(gen_ai.get("usage"))))


def _tokens(usage: Json) -> int | None:
    """The input includes cached tokens by the conventions, but not in every instrumentation."""
    cached = total(count(usage.get(key)) for key in _CACHED) or 0
    if cached <= (count(first(usage, "input_tokens", "prompt_tokens")) or 0):
        usage = {key: value for key, value in usage.items() if key not in _CACHED}
    return billed(usage)


def _tool_run(record: Json, span: Span, attributes: Json) -> ToolRun:
    tool = mapping(dig(attributes, "gen_ai", "tool") or attributes.get("tool"))
    call_id = label(dig(tool, "call", "id") or tool.get("id"))
    arguments = dig(tool, "call", "arguments") or dig(attributes, "input", "value")
    status = mapping(record.get("status"))
    output = dig(tool, "call", "result") or dig(attributes, "output", "value")
    failed = (first(status, "code", "status_code") or record.get("status_code")) in _FAILED
    failed = failed or bool(dig(attributes, "error", "type"))
    name = label(tool.get("name") or record.get("name")) or "tool"
    return ToolRun(
        span,
        ToolCall(name, arguments_text(arguments), call_id),
        ToolResult(output_text(output or first(status, "message", "description")), call_id, failed),
    )


def _attributes(record: Json) -> Json:
    """Dotted keys, as a tree."""
    written = unpacked(record.get("attributes"))
    if written is None:
        written = {key.removeprefix("attributes."): value for key, value in record.items()}
    return _tree(_pairs(written) if isinstance(written, list) else mapping(written))


def _tree(flat: Json) -> Json:
    tree: Json = {}
    for key, value in flat.items():
        *parents, leaf = key.split(".", _MAX_KEY_PARTS)
        node = tree
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node.setdefault(leaf, value)
    return tree


def _pairs(pairs: Any) -> Json:
    return {str(pair.get("key")): _any_value(pair.get("value")) for pair in mappings(pairs)}


def _any_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if array := first(value, "arrayValue", "array_value"):
        return [_any_value(item) for item in mappings(dig(array, "values"))]
    if pairs := first(value, "kvlistValue", "kvlist_value"):
        return _pairs(dig(pairs, "values"))
    return next(iter(value.values()), None)


def _listed(node: Any) -> Any:
    """Turn numbered keys back into lists, and take off OpenInference's wrappers."""
    if isinstance(node, list):
        return [_listed(item) for item in node]
    if not isinstance(node, dict):
        return node
    tree = _tree(node)
    if tree and all(key.isdecimal() for key in tree):
        return [_listed(tree[key]) for key in sorted(tree, key=lambda key: (len(key), key))]
    if len(tree) == 1 and (inner := first(tree, *_WRAPPERS)):
        return _listed(inner)
    if name := tree.get("function_call_name"):
        tree["function_call"] = {"name": name, "args": tree.get("function_call_arguments_json")}
    return {key: _listed(value) for key, value in tree.items()}
