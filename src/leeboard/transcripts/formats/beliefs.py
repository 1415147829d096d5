"""A belief series inside JSON: a number a round, or a list of numbers a round."""

from typing import Any

from leeboard.transcripts.items import Chat, Item, Json

_KEYS = ("beliefs", "errors", "e")


def read(record: Json) -> list[Item] | None:
    for key in _KEYS:
        if isinstance(series := record.get(key), list) and len(series) > 2:
            rounds = [row if isinstance(row, list) else [row] for row in series]
            if all(row and len(row) == len(rounds[0]) and all(map(_finite, row)) for row in rounds):
                return [Chat((), beliefs=rounds)]
    return None


def _finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300
