"""A sample of an Inspect log, whether from the JSON form or from a `.eval` archive."""

from dataclasses import replace
from typing import Any

from leeboard.transcripts.items import Chat, Item, Json
from leeboard.transcripts.messages import read_message
from leeboard.transcripts.values import billed, dig, label, mapping, mappings

_ATTACHMENT = "attachment://"


def read(record: Json) -> list[Item] | None:
    if "eval" in record and "task" in mapping(record["eval"]):
        return [item for sample in mappings(record.get("samples")) for item in read(sample) or ()]
    if "epoch" not in record or "messages" not in record or "target" not in record:
        return None
    usage = {
        label(dig(choice, "message", "id")): billed(dig(event, "output", "usage"))
        for event in mappings(record.get("events"))
        for choice in mappings(dig(event, "output", "choices"))
    }
    usage.pop(None, None)
    attachments = mapping(record.get("attachments"))
    turns = [
        replace(turn, tokens=usage.get(label(message.get("id"))))
        for message in mappings(record["messages"])
        if (turn := read_message(_resolved(message, attachments) if attachments else message))
    ]
    return [Chat(turns, f"sample {label(record.get('id'))}, epoch {label(record['epoch'])}")]


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return type(value)({key: _resolved(item, attachments) for key, item in value.items()})
    return value
