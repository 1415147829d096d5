"""LangGraph's stream of updates: `{node: {"messages": [...]}}`, a record a step."""

from dataclasses import replace

from leeboard.transcripts.dialects import langchain
from leeboard.transcripts.items import Item, Json, Said
from leeboard.transcripts.messages import read_message
from leeboard.transcripts.values import dig, label, mappings


def read(record: Json) -> list[Item] | None:
    if len(record) != 1:
        return None
    ((node, update),) = record.items()
    written = dig(update, "messages")
    messages = mappings(written if isinstance(written, list) else [written])
    # A node may return plain dicts, but several of those are more likely a whole conversation.
    read_one = read_message if len(messages) == 1 else langchain.read
    items: list[Item] = []
    for message in messages:
        if not (turn := read_one(message)):
            return None
        if turn.speaker == "assistant":
            turn = replace(turn, speaker=node)
        # A node that is itself a graph gives back the whole history.
        uid = label(message.get("id")) or label(dig(message, "kwargs", "id"))
        items.append(Said(turn, uid=uid))
    return items or None
