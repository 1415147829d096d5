"""The detectors. Each is a module here with `detect(history) -> Signal | None`."""

from collections.abc import Callable
from importlib import import_module

from leeboard.monitor.history import History, Signal

# The first to give a signal names the finding, so the most specific stand first.
NAMES = (
    "cycles",
    "retries",
    "stutter",
    "numbers",
    "repeats",
    "babbling",
    "fading",
    "counting",
    "copying",
    "shuffling",
    "handoffs",
    "reversals",
    "backtracking",
    "rewording",
)

DETECTORS: list[Callable[[History], Signal | None]] = [
    import_module(f"{__name__}.{name}").detect for name in NAMES
]
