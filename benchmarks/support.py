"""Intervals and inputs that the benchmarks share."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import binomtest


def wilson(hits: int, trials: int) -> str:
    """A share with its 95% Wilson interval."""
    if not trials:
        return "no cases"
    low, high = binomtest(hits, trials).proportion_ci(method="wilson")
    return f"{hits}/{trials} = {hits / trials:.1%} ({low:.1%} to {high:.1%})"


def bootstrap(
    values: Sequence[float], statistic: Callable[..., float] = np.mean, digits: int = 2
) -> str:
    """A statistic with its 95% percentile bootstrap interval."""
    samples = np.random.default_rng(0).choice(values, (5000, len(values)))
    low, high = np.percentile(statistic(samples, axis=1), [2.5, 97.5])
    return f"{statistic(values):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def data_folder() -> Path:
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LEEBOARD_DATA", default))
    if not folder.is_dir():
        sys.exit("The real data is absent: set LEEBOARD_DATA to its folder.")
    return folder
