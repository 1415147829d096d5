"""A number that one speaker, or one tool's argument, keeps swinging up and down."""

from collections.abc import Iterator, Sequence

from leeboard.monitor import text
from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.swings import Zigzag, is_regular
from leeboard.monitor.talk import novelty
from leeboard.wording import quoted

LEGS = 5
MOST_NUMBERS = 4
LOOSE, STRICT = 1.5, 1.2
"""How unevenly swings may grow. Beside a counter, a zigzag may be a batch's data, by chance."""

Row = tuple[int, Sequence[float]]


def detect(history: History) -> Signal | None:
    for source, rows in _sources(history):
        if len(rows) <= LEGS or not all(0 < len(row) <= MOST_NUMBERS for _, row in rows):
            continue
        width = min(len(row) for _, row in rows)
        are_distinct = len({tuple(row) for _, row in rows}) == len(rows)
        columns = (tuple(row[index] for _, row in rows) for index in range(-width, width))
        for values in dict.fromkeys(columns):
            points = _swings(values, STRICT if are_distinct and width > 1 else LOOSE)
            if points and not (are_distinct and _is_index(values)):
                shown = ", ".join(f"{values[point]:g}" for point in points[-6:])
                return Signal(
                    "oscillation",
                    [rows[point][0] for point in points],
                    rows[points[2]][0],
                    f"The number from {quoted(source)} swings without settling: {shown}.",
                    "Correct in smaller steps or on fresher feedback; `leeboard plan dose` helps.",
                )
    return None


def _sources(history: History) -> Iterator[tuple[str, Sequence[Row]]]:
    if len(history.talk) > LEGS:
        for speaker in dict.fromkeys(message.speaker for message in history.talk[-2:]):
            own = [message for message in history.talk if message.speaker == speaker]
            if len(own) > LEGS and _keeps_to_one_number(own[-LEGS:]):
                yield speaker, [(m.turn, m.numbers) for m in own if m.numbers or m is own[-1]]
    if history.is_acting and len(history.steps) > LEGS:
        for name in dict.fromkeys(step.call.name for step in history.steps[-2:]):
            calls = [step.call for step in history.steps if step.call.name == name]
            if len(calls) > LEGS and all(call.outline == calls[-1].outline for call in calls):
                yield name, [(call.turn, text.numbers(call.arguments)) for call in calls]


def _keeps_to_one_number(own: Sequence[Message]) -> bool:
    """In fresh prose that gives a number only now and then, each is about something else."""
    if any(message.size >= 600 for message in own):
        return False
    return all(message.numbers for message in own) or novelty(own) <= 0.5


def _swings(values: Sequence[float], tolerance: float) -> list[int]:
    """The turning points, if the whole series swings evenly and the swings do not shrink."""
    spread = max(values) - min(values)
    if spread <= 0.04 * max(map(abs, values)) or list(values) == sorted(values):
        return []
    zigzag = Zigzag(len(values))
    for index, value in enumerate(values):
        zigzag.add(index, value, 0.1 * spread)
    legs = zigzag.legs()
    if len(legs) < LEGS or legs[-1].size < 0.88 * legs[1].size:
        return []
    # The first leg may have set out from the middle.
    if not is_regular(legs[1:] if len(legs) > LEGS else legs, tolerance):
        return []
    if max(leg.duration for leg in legs[1:-1]) >= 2 * min(leg.duration for leg in legs[1:-1]):
        return []  # a count that starts again
    points = [point.time for point in zigzag.points]
    is_whole = points[0] <= 3 + len(values) // 4 and len(values) - points[-1] <= legs[-1].duration
    return points if is_whole else []


def _is_index(values: Sequence[float]) -> bool:
    """Whether they look like the numbers of a few workers or shards, taken in turn."""
    is_small = all(value in range(17) for value in values)
    return is_small and len(set(values)) <= len(values) / 2
