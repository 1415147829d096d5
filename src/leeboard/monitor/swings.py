"""Turning points of a series of numbers, and whether its swings are dying out."""

from collections.abc import Sequence
from itertools import pairwise


def turning_points(values: Sequence[float], least: float) -> list[int]:
    """The indices of the peaks and troughs, ignoring moves of `least` or less.

    The first is where the series set out from, and the last is the furthest point of the leg
    that it is now on.
    """
    points: list[int] = []
    low = high = direction = 0
    for index, value in enumerate(values):
        if direction:
            move = (value - values[points[-1]]) * direction
            if move > 0:
                points[-1] = index
            elif move < -least:
                points.append(index)
                direction = -direction
            continue
        low = index if value <= values[low] else low
        high = index if value >= values[high] else high
        if values[high] - values[low] > least:
            points = sorted((low, high))
            direction = 1 if high > low else -1
    return points


def leg_sizes(values: Sequence[float], points: Sequence[int]) -> list[float]:
    return [abs(values[end] - values[start]) for start, end in pairwise(points)]
