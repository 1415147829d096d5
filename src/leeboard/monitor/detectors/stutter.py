"""A paragraph, sentence or phrase that repeats inside one message."""

import re

from leeboard.monitor import text
from leeboard.monitor.history import History, Signal
from leeboard.wording import quoted

SHORTEST = 120
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE = re.compile(r"[^.!?\n。！？؟।]{6,}")
_LIST_MARKER = re.compile(r"^\W{0,4}\d{1,4}\)")
_PROSE = re.compile(r"[^\W\d_]{2}|[\U0001f300-\U0001faff\u2600-\u27bf]")
_DATA = re.compile(r"[|{}\[\]<>\t]")


def detect(history: History) -> Signal | None:
    turn = history.latest
    if turn.role != "agent" or turn.tool_results or len(turn.text) < SHORTEST // 2:
        return None
    if history.steps and history.steps[-1].turn == history.turns - 1:
        return None  # a program's output
    prose = _CODE.sub("\n", text.ends(turn.text))
    endings = (_repeated_ending(prose[: len(prose) * tenths // 10]) for tenths in (10, 8, 5))
    unit, times = _repeated_sentences(prose) or next(filter(None, endings), ("", 0))
    if not times or times <= history.request.allowance(is_waiting=False, is_check=False):
        return None
    now = history.turns - 1
    return Signal(
        "collapse",
        [now],
        now,
        f"One message says {quoted(unit)} at least {times} times.",
        "Cap the output, and raise the temperature or the repetition penalty.",
    )


def _repeated_sentences(prose: str) -> tuple[str, int] | None:
    """An unbroken run of sentences that were all said before, each twice over or more."""
    sentences = [
        (_LIST_MARKER.sub("", raw) if ")" in raw else raw).strip()
        for raw in _SENTENCE.findall(prose)
    ]
    if len(set(sentences)) == len(sentences):
        return None
    seen: set[str] = set()
    run: dict[str, int] = {}
    found = None
    for sentence in sentences:
        if sentence not in seen or _DATA.search(sentence) or not _PROSE.search(sentence):
            seen.add(sentence)
            run = {}
            continue
        run[sentence] = run.get(sentence, 0) + 1
        if min(run.values()) >= 2 or run[sentence] >= 4:
            size = sum(len(said.encode(errors="replace")) * count for said, count in run.items())
            found = (sentence, run[sentence] + 1) if size >= SHORTEST else found
    return found


def _repeated_ending(prose: str) -> tuple[str, int] | None:
    """A phrase that runs on to the end of the text, with no punctuation to mark it off."""
    prose = prose.rstrip()[:-4]
    before = prose.rfind(prose[-12:], 0, -1)
    if before < 0 or len(prose) < 24:
        return None
    period = len(prose) - 12 - before
    unit = prose[-period:]
    if not _PROSE.search(unit * 2) or _DATA.search(unit):
        return None
    times = 1
    while prose.endswith(unit, 0, len(prose) - times * period):
        times += 1
    is_long = times * len(unit.encode(errors="replace")) >= SHORTEST
    return (unit, times) if times >= 5 and is_long else None
