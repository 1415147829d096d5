"""The peaks and troughs of a stream of numbers."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple


class Point(NamedTuple):
    time: int
    value: float
    travelled: float


class Leg(NamedTuple):
    """A move from one turning point to the next."""

    start: int
    duration: int
    size: float
    travelled: float


class Zigzag:
    """Keeps the latest turning points. The last is the furthest point of the leg under way."""

    def __init__(self, kept: int) -> None:
        self.points: deque[Point] = deque(maxlen=kept)
        self._direction = 0
        self._latest: Point | None = None
        self._ends: tuple[Point, ...] = ()

    def add(self, time: int, value: float, least: float) -> bool:
        """Take a value, and say whether it has turned back by more than `least`."""
        last = self._latest
        point = Point(time, value, last.travelled + abs(value - last.value) if last else 0.0)
        self._latest = point
        if not self._direction:
            self._set_out(point, least)
            return False
        move = (value - self.points[-1].value) * self._direction
        if move > 0:
            self.points[-1] = point
        elif move < -least:
            self.points.append(point)
            self._direction = -self._direction
        return move < -least

    def legs(self) -> list[Leg]:
        return [
            Leg(a.time, b.time - a.time, abs(b.value - a.value), b.travelled - a.travelled)
            for a, b in pairwise(self.points)
        ]

    def _set_out(self, point: Point, least: float) -> None:
        low = min(point, *self._ends, point, key=lambda end: end.value)
        high = max(point, *self._ends, point, key=lambda end: end.value)
        self._ends = (low, high)
        if high.value - low.value > least:
            self.points.extend(sorted(self._ends))
            self._direction = 1 if high.time > low.time else -1


def is_regular(legs: list[Leg], tolerance: float) -> bool:
    """Whether legs keep time and change size at one rate, which noise seldom does for long."""
    if any(leg.travelled > 1.2 * leg.size for leg in legs):
        return False
    for side in (legs[::2], legs[1::2]):
        durations = [leg.duration for leg in side]
        if max(durations) - min(durations) > (min(durations) + 1) // 3:
            return False
    ratios = [after.size / before.size for before, after in pairwise(legs)]
    return max(ratios) <= tolerance * min(ratios)
