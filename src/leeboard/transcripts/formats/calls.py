"""A log of calls to a model: a request and its response in each record."""

from dataclasses import replace

from leeboard.transcripts.items import Call, Item, Json, Said, Span
from leeboard.transcripts.messages import read_prompt, read_reply, reply_tokens
from leeboard.transcripts.values import billed, conversation_id, first, label, mapping, unpacked

_REQUESTS = ("request", "request_body", "kwargs", "input", "inputs", "prompt")
_REPLIES = ("response", "response_body", "completion", "output", "outputs", "reply", "choices")
_ANY_REPLY = frozenset(_REPLIES)


def read(record: Json) -> list[Item] | None:
    if _ANY_REPLY.isdisjoint(record):
        return None
    key = next((key for key in _REPLIES if record.get(key) is not None), "response")
    reply = record if key == "choices" else record.get(key)
    tokens = reply_tokens(reply) or billed(first(record, "usage", "total_tokens", "tokens"))
    request = record if "messages" in record else unpacked(first(record, *_REQUESTS))
    if request is None and (key == "choices" or record.get("object") == "response"):
        return [
            Said(replace(turn, tokens=None if index else tokens))
            for index, turn in enumerate(read_reply(record))
        ]
    if isinstance(request, str) or not (inputs := read_prompt(request)):
        return None
    outputs = read_reply(reply)
    if agent := label(first(record, "agent", "agent_name", "source_name", "speaker")):
        outputs = [replace(turn, speaker=agent) for turn in outputs]
    conversation = conversation_id(record) or conversation_id(mapping(record.get("metadata")))
    return [Call(Span(trace=conversation), inputs, outputs, tokens)]
