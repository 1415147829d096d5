"""Writing to a terminal, where text from users and models must stay text."""

import json
import sys

from leeboard.wording import printable


def say(text: str = "") -> None:
    """Print part of the result."""
    print(printable(text), flush=True)


def remark(text: str) -> None:
    """Print progress or an error, apart from the result."""
    print(printable(text), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)
