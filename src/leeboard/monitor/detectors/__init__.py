"""The detectors, most specific first. Each reads the history and may return a signal."""

from collections.abc import Callable

from leeboard.monitor.detectors import repeats
from leeboard.monitor.history import History, Signal

DETECTORS: tuple[Callable[[History], Signal | None], ...] = (repeats.detect,)
