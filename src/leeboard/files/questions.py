"""Questions with their gold answers, choices and evidence, from a table or from JSON."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from leeboard.errors import LeeboardError
from leeboard.files.json_stream import JSON_START, JSON_SUFFIXES, read_values
from leeboard.files.numbers import DecimalMark, decimal_mark
from leeboard.files.tables import name_key, parse_table
from leeboard.files.text import PathLike, read_text, split_lines, well_formed

QUESTION = ("question", "questions", "problem", "prompt", "input", "query", "q")
GOLD = (
    *("answer", "answers", "goldanswer", "gold", "correctanswer", "answerkey"),
    *("target", "label", "expected", "truth", "groundtruth"),
)
CHOICES = ("choices", "options")
SHARED = ("context", "passage")
_EVIDENCE = re.compile(r"(?:evidence|notes?)(?:agent)?(\d{1,3}|[a-z])|agent(\d{1,3})(?:evidence)?")
_OPTION = re.compile(r"(?:choice|option)(\d\d?|[a-z])")


@dataclass(frozen=True, slots=True)
class Entry:
    """A question as its file has it."""

    where: str
    id: str
    text: str
    gold: Any
    """None where there is none. GSM8K's working, up to `####`, is taken off."""
    choices: tuple[str, ...]
    evidence: tuple[str, ...]
    """The parts to deal out among the agents."""
    decimal: DecimalMark | None


def read_questions(path: PathLike) -> list[Entry]:
    text, source = read_text(path), str(path)
    is_json = JSON_SUFFIXES.intersection(map(str.lower, Path(path).suffixes)) or JSON_START.match(
        text
    )
    records = list(_objects(text, source) if is_json else _rows(text, source))
    if not records:
        raise LeeboardError(f"{source} holds no questions. Give it the columns question, answer.")
    decimal = decimal_mark(str(_gold(record)) for _, record in records)
    return [
        _entry(where, record, decimal or ("." if is_json else None)) for where, record in records
    ]


def _objects(text: str, source: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for line, _, value in read_values(text, source):
        if isinstance(value, dict) and isinstance(value.get("questions"), list):
            value = value["questions"]
        listed = isinstance(value, list)
        for number, each in enumerate(value if listed else [value], 1):
            where = f"{source}, item {number}" if listed else f"{source}, line {line}"
            if not isinstance(each, dict):
                raise LeeboardError(f'{where}: expected {{"question": ..., "answer": ...}}.')
            yield where, {name_key(key): each[key] for key in each}


def _rows(text: str, source: str) -> Iterator[tuple[str, dict[str, Any]]]:
    lines = split_lines([text], source)
    table = parse_table(lines, source, names=(*QUESTION, *GOLD, *CHOICES, *SHARED, "id"))
    header, rows = table.header, [(table.where(row), row.cells) for row in table.rows]
    if rows and table.column(*QUESTION) is None:
        # MMLU's layout has no header, so what looked like one is its first question.
        rows = [(f"{source}, first row", header)] * bool(header) + rows
        letters = tuple(ascii_uppercase[: max(0, len(rows[0][1]) - 2)])
        if len(letters) < 2 or any(cells[-1].upper() not in letters for _, cells in rows):
            raise LeeboardError(
                f"{source} has no column called question: it starts with "
                f"{', '.join(rows[0][1])[:80]!r}. Give it the header question,answer."
            )
        header = ("question", *letters, "answer")
    keys = [name_key(name) for name in header]
    named = max((at + 1 for at, key in enumerate(keys) if key), default=0)
    for where, cells in rows:
        if any(cells[named:]):
            raise LeeboardError(
                f"{where} has more cells than the header. Put quotes round text with commas."
            )
        yield where, dict(zip(keys, cells, strict=False))


def _entry(where: str, record: Mapping[str, Any], decimal: DecimalMark | None) -> Entry:
    question = _text(_first(record, QUESTION))
    if not question:
        raise LeeboardError(f"{where} has no question. Give it one, or remove it.")
    evidence, shared = _numbered(record, _EVIDENCE), [_text(_first(record, SHARED))]
    if isinstance(parts := record.get("evidence"), list):
        evidence = tuple(map(_text, parts))
    else:
        shared.append(_text(parts))
    return Entry(
        where,
        _text(record.get("id")),
        "\n\n".join(filter(None, [*shared, question])),
        _gold(record),
        _choices(where, record),
        evidence if any(evidence) else (),
        decimal,
    )


def _gold(record: Mapping[str, Any]) -> Any:
    gold = _first(record, GOLD)
    return (_text(gold.rpartition("#### ")[2]) or None) if isinstance(gold, str) else gold


def _choices(where: str, record: Mapping[str, Any]) -> tuple[str, ...]:
    given = _first(record, CHOICES)
    if isinstance(given, str):
        given = _listed(given)
    if isinstance(given, dict):  # ARC's {"text": [...], "label": [...]}, or options by letter.
        given = given["text"] if isinstance(given.get("text"), list) else list(given.values())
    if isinstance(given, list):
        choices = tuple(map(_text, given))
    else:
        letters = "abcdefghij" if "a" in record and "b" in record else ""
        choices = _numbered(record, _OPTION) or tuple(_text(record.get(each)) for each in letters)
    while choices and not choices[-1]:
        choices = choices[:-1]
    if len(choices) == 1 or len(choices) > len(ascii_uppercase):
        raise LeeboardError(
            f"{where} has {len(choices)} choices. Give 2 to 26: in the columns A, B, C…, or in "
            "one cell as red|green|blue."
        )
    return choices


def _listed(cell: str) -> list[Any]:
    try:
        if isinstance(value := json.loads(cell), list):
            return value
    except (ValueError, RecursionError):
        pass
    return cell.split(next((mark for mark in "|\n;" if mark in cell), ","))


def _numbered(record: Mapping[str, Any], pattern: re.Pattern[str]) -> tuple[str, ...]:
    found = {
        (m[1] or m[2]).zfill(3): record[key] for key in record if (m := pattern.fullmatch(key))
    }
    return tuple(_text(found[place]) for place in sorted(found))


def _first(record: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((record[name] for name in names if record.get(name) not in (None, "")), None)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        value = "" if value is None else json.dumps(value, ensure_ascii=False)
    return well_formed(value.strip())
