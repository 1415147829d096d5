"""Finding the JSON object in what a model or a person wrote."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterator
from typing import Any

LONGEST = 200_000
"""Of a longer reply, only the end is read."""
_MOST_TRIES = 100
_THINKING = re.compile(r".*</(?:think|thinking|reasoning)>", re.DOTALL | re.IGNORECASE)
_STRAIGHT_QUOTES = str.maketrans("“”„‘’\u00a0", '"""\'\' ')
_OBJECT_START = re.compile(r"""\{\s*["']""")
_DECODER = json.JSONDecoder(strict=False)


def without_thinking(text: str) -> str:
    text = text[-LONGEST:]
    thought = _THINKING.match(text)
    return text[thought.end() if thought else 0 :].strip()


def find_json(text: str, keys: Collection[str] = ()) -> dict[str, Any] | None:
    """The last object that has one of `keys` (any object, with none), its keys in lower case.

    Prose and code fences around it, curly or single quotes and trailing commas are forgiven.
    """
    text = without_thinking(text)
    mended = re.sub(r",\s*([}\]])", r"\1", text.translate(_STRAIGHT_QUOTES))
    for objects in (_objects(text), _objects(mended), _python_literal(mended)):
        lowered = ({str(key).strip().lower(): each[key] for key in each} for each in objects)
        if found := [each for each in lowered if not keys or each.keys() & set(keys)]:
            return found[-1]
    return None


def _objects(text: str) -> Iterator[dict[str, Any]]:
    position = 0
    for _ in range(_MOST_TRIES):
        start = _OBJECT_START.search(text, position)
        if start is None:
            return
        try:
            value, position = _DECODER.raw_decode(text, start.start())
            yield value
        except (ValueError, RecursionError):
            position = start.start() + 1


def _python_literal(text: str) -> Iterator[dict[Any, Any]]:
    source = text[text.find("{") : text.rfind("}") + 1]
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(source)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return
    if isinstance(value, dict):
        yield value
