"""A dictionary that forgets, so that a log of any length takes bounded memory."""

from itertools import islice
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_KEPT = 100_000


def remember(known: dict[Key, Value], key: Key, value: Value) -> None:
    known.pop(key, None)
    known[key] = value
    if len(known) > 2 * _KEPT:
        for old in list(islice(known, _KEPT)):
            del known[old]
