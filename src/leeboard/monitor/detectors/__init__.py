"""The detectors, most specific first. Each reads the history and may return a signal."""

from collections.abc import Callable

from leeboard.monitor.detectors import (
    babbling,
    backtracking,
    copying,
    counting,
    cycles,
    fading,
    handoffs,
    numbers,
    repeats,
    retries,
    reversals,
    rewording,
    stutter,
)
from leeboard.monitor.history import History, Signal

DETECTORS: tuple[Callable[[History], Signal | None], ...] = (
    cycles.detect,
    retries.detect,
    stutter.detect,
    numbers.detect,
    repeats.detect,
    babbling.detect,
    fading.detect,
    counting.detect,
    copying.detect,
    handoffs.detect,
    reversals.detect,
    backtracking.detect,
    rewording.detect,
)
