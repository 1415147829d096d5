"""Belief series: a row a round, a column an agent."""

from typing import TYPE_CHECKING

from leeboard.monitor.swings import leg_sizes, turning_points
from leeboard.monitor.turns import Finding

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def check_series(beliefs: "ArrayLike") -> list[Finding]:
    """Find swings that do not die out, and a team frozen apart. Rounds count from 0."""
    import numpy as np

    table = np.asarray(beliefs, dtype=float)
    table = table.reshape(len(table), -1)
    for now in range(4, len(table)):
        start = max(0, now - 200)
        scale = float(np.ptp(table[: now + 1]))
        for values in table[start : now + 1].T.tolist():
            points = turning_points(values, 0.2 * scale)
            legs = leg_sizes(values, points)
            if len(legs) >= 4 and legs[-1] >= 0.8 * legs[-3]:
                return [Finding("oscillation", start + points[0], now, 0, "The beliefs swing.")]
        recent = table[now - 4 : now + 1]
        if np.ptp(recent, axis=0).max() < 0.01 * scale and np.ptp(recent[-1]) > 0.2 * scale:
            return [Finding("stall", now - 4, now, 0, "The agents stopped moving while apart.")]
    return []
