"""The same turns, in a cycle of any period up to 8."""

from leeboard.monitor.history import History, Signal


def detect(history: History) -> Signal | None:
    keys = list(history.keys)
    for period in range(1, 9):
        span = max(4, 3 * period)
        if len(keys) >= span and keys[-span:-period] == keys[period - span :]:
            start = history.turns - span
            return Signal(
                "loop",
                range(start, history.turns),
                start + period,
                "The same turns came round three times.",
                "Stop the run, or give the agents something new.",
            )
    return None
