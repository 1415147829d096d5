"""A sample of an Inspect log, whether from the JSON form or from a `.eval` archive."""

from dataclasses import replace
from typing import Any

from leeboard.transcripts.items import Chat, Item, Json
from leeboard.transcripts.messages import read_message
from leeboard.transcripts.values import billed, dig, label, mapping, mappings

_ATTACHMENT = "attachment://"


def read(record: Json) -> list[Item] | None:
    if "eval" in record and "task" in mapping(record["eval"]):
        return [_sample(sample) for sample in mappings(record.get("samples"))]
    return [_sample(record)] if record.keys() >= {"epoch", "messages", "target"} else None


def _sample(record: Json) -> Chat:
    usage = {
        label(dig(choice, "message", "id")): billed(dig(event, "output", "usage"))
        for event in mappings(record.get("events"))
        if event.get("cache") != "read"
        for choice in mappings(dig(event, "output", "choices"))
    }
    usage.pop(None, None)
    attachments = mapping(record.get("attachments"))
    turns = [
        replace(turn, tokens=usage.get(label(message.get("id"))))
        for message in mappings(record.get("messages"))
        if (turn := read_message(_resolved(message, attachments) if attachments else message))
    ]
    return Chat(turns, f"sample {label(record.get('id'))}, epoch {label(record.get('epoch')) or 1}")


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return type(value)({key: _resolved(item, attachments) for key, item in value.items()})
    return value
