"""A number that one speaker, or one tool's argument, keeps swinging up and down."""

from collections.abc import Iterator, Sequence

from leeboard.monitor import text
from leeboard.monitor.history import History, Signal
from leeboard.monitor.swings import Zigzag, is_regular

LEGS = 5
MOST_NUMBERS = 4

Row = tuple[int, Sequence[float]]


def detect(history: History) -> Signal | None:
    for source, rows in _sources(history):
        if len(rows) <= LEGS or not all(0 < len(row) <= MOST_NUMBERS for _, row in rows):
            continue
        width = min(len(row) for _, row in rows)
        columns = [[row[index] for _, row in rows] for index in range(-width, width)]
        # Something else that never repeats is an item's id or its data: this is a batch.
        moving = {tuple(column) for column in columns[:width] if len(set(column)) == len(column)}
        for values in columns:
            points = _swings(values)
            if points and (len(set(values)) > 3 or not moving):
                shown = ", ".join(f"{values[point]:g}" for point in points[-6:])
                return Signal(
                    "oscillation",
                    [rows[point][0] for point in points],
                    rows[points[2]][0],
                    f"The number from {text.quote(source)} swings without settling: {shown}.",
                    "Correct in smaller steps or on fresher feedback; `leeboard plan dose` helps.",
                )
    return None


def _sources(history: History) -> Iterator[tuple[str, Sequence[Row]]]:
    if len(history.talk) > LEGS:
        for speaker in dict.fromkeys(message.speaker for message in history.talk[-2:]):
            own = [message for message in history.talk if message.speaker == speaker]
            if len(own) > LEGS and all(message.size < 600 for message in own[-LEGS:]):
                yield (
                    speaker,
                    [(m.turn, m.numbers) for m in own[:-1] if m.numbers]
                    + [(own[-1].turn, own[-1].numbers)],
                )
    if history.is_acting and len(history.steps) > LEGS:
        for name in dict.fromkeys(step.call.name for step in history.steps[-2:]):
            calls = [step.call for step in history.steps if step.call.name == name]
            if len(calls) > LEGS and all(call.outline == calls[-1].outline for call in calls):
                yield name, [(call.turn, text.numbers(call.arguments)) for call in calls]


def _swings(values: Sequence[float]) -> list[int]:
    """The turning points, if the whole series swings evenly and the swings do not shrink."""
    spread = max(values) - min(values)
    if spread <= 0.04 * max(map(abs, values)):
        return []
    zigzag = Zigzag(len(values))
    for index, value in enumerate(values):
        zigzag.add(index, value, 0.1 * spread)
    legs = zigzag.legs()
    if len(legs) < LEGS or not is_regular(legs[1:], 1.6) or legs[-1].size < 0.88 * legs[1].size:
        return []
    points = [point.time for point in zigzag.points]
    is_whole = points[0] <= 3 + len(values) // 4 and len(values) - points[-1] <= legs[-1].duration
    return points if is_whole else []
