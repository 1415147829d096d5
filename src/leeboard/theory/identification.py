"""Recovering a verifier's lag and dose from the errors that it left behind."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leeboard.theory.dose import ceiling

MIN_ROUNDS = 6
GOOD_R2 = 0.7


@dataclass(frozen=True, slots=True)
class Fit:
    delay: int
    dose: float
    ceiling: float
    r2: float
    good: bool


def identify(errors: ArrayLike) -> Fit | None:
    """Regress each step on the error `delay` rounds before. None if too short or flat."""
    series = np.asarray(errors, dtype=np.float64)
    if len(series) < MIN_ROUNDS or not np.isfinite(series).all():
        return None
    series = series.reshape(len(series), -1).mean(axis=1)
    steps = np.diff(series)
    if not steps.any():
        return None
    fits = []
    for delay in range(min(len(series) // 3, 100) + 1):
        stale = series[np.maximum(np.arange(len(steps)) - delay, 0)]
        dose = max(0.0, float(-(stale @ steps) / (stale @ stale or 1)))
        r2 = float(1 - np.sum((steps + dose * stale) ** 2) / (steps @ steps))
        fits.append(Fit(delay, dose, ceiling(delay), r2, r2 >= GOOD_R2))
    return max(fits, key=lambda fit: fit.r2)
