"""LangGraph's stream of updates: `{node: {"messages": [...]}}`, a record a step."""

from dataclasses import replace

from leeboard.transcripts.dialects import langchain
from leeboard.transcripts.items import Item, Json, Said
from leeboard.transcripts.values import dig, label, mappings


def read(record: Json) -> list[Item] | None:
    if len(record) != 1:
        return None
    ((node, update),) = record.items()
    written = dig(update, "messages")
    items: list[Item] = []
    for message in mappings(written if isinstance(written, list) else [written]):
        if not (turn := langchain.read(message)):
            return None
        if turn.speaker == "assistant":
            turn = replace(turn, speaker=node)
        # A node that is itself a graph gives back the whole history.
        uid = label(message.get("id")) or label(dig(message, "kwargs", "id"))
        items.append(Said(turn, uid=uid))
    return items or None
