"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, TypeAlias

from leeboard.errors import LeeboardError

DecimalMark: TypeAlias = Literal[".", ","]

_LONGEST = 400
_PLAIN = str.maketrans("\u2212\u2012\u2013\u2019", "---'", "$€£¥")
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|(?P<trailing>.+)-")
_SHAPE = (
    r"[-+]?(?:(?:\d+|[1-9]\d?\d?(?P<gap>[{group} '_])(?:\d\d\d?(?P=gap))*\d\d\d)"
    r"(?:[{mark}]\d*)?|[{mark}]\d+)(?P<power>[eE][-+]?\d+)?"
)
_SHAPES: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(_SHAPE.format(mark=".", group=",")),
    ",": re.compile(_SHAPE.format(mark=",", group=".")),
}


def parse_number(text: str, *, decimal: DecimalMark | None = None, where: str = "") -> float:
    """Read `1234.5`, `1,234.5`, `1.234,5`, `1 234,5`, `−3`, `(3)` and the like.

    `1,234` could be either of two numbers, so it is refused unless `decimal` says which mark the
    file uses (see `decimal_mark`). `where` starts the message of any error.
    """
    readings = _readings(text)
    start = f"{where}: " if where else ""
    if not readings:
        found = f"{text.strip()[:40]!r} is not a number" if text.strip() else "a number is missing"
        raise LeeboardError(f"{start}{found}. Write a plain one, such as 12.5.")
    if decimal in readings:
        return readings[decimal]
    if "," in text and len(set(readings.values())) > 1:
        raise LeeboardError(
            f"{start}{text.strip()!r} could be {readings['.']:g} or {readings[',']:g}. "
            "Write it with a decimal point and no thousands separator."
        )
    return next(iter(readings.values()))


def is_number(text: str) -> bool:
    return bool(_readings(text))


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark that these cells use, where some can be read one way only and none the other."""
    marks: set[DecimalMark] = set()
    for cell in cells:
        if ("," in cell or "." in cell) and len(readings := _readings(cell)) == 1:
            marks.update(readings)
    return marks.pop() if len(marks) == 1 else None


def _readings(text: str) -> dict[DecimalMark, float]:
    if len(text) > _LONGEST:
        return {}
    if _WHOLE.fullmatch(text):
        return {".": float(text), ",": float(text)}
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN).strip()
    if signed := _SIGNED.fullmatch(text):
        text = "-" + (signed["bracketed"] or signed["trailing"])
    readings: dict[DecimalMark, float] = {}
    for mark, shape in _SHAPES.items():
        match = shape.fullmatch(text)
        if match and not (match["gap"] and match["power"]):
            digits = text.replace(match["gap"], "") if match["gap"] else text
            if math.isfinite(value := float(digits.replace(mark, "."))):
                readings[mark] = value
    return readings
