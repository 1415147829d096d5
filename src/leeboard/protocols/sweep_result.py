"""What `sweep` returns. It stands here so that both the sweep and its page can import it."""

from typing import Any

from leeboard.protocols.frozen import Frozen
from leeboard.runtime.results import Result


class Estimate(Frozen):
    """With its 95% interval, where there are enough questions for one."""

    value: float
    low: float | None = None
    high: float | None = None


def shown(estimate: Estimate, form: str, scale: float = 1) -> str:
    if estimate.low is None or estimate.high is None:
        return f"{scale * estimate.value:{form}}"
    value, low, high = (scale * each for each in (estimate.value, estimate.low, estimate.high))
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


class Score(Frozen):
    """One cell of the grid, over the questions that every cell finished."""

    label: str
    policy: str
    settings: dict[str, Any]
    trials: int
    accuracy: Estimate | None
    """None with no gold answers."""
    tokens: Estimate
    """The mean of a trial."""
    rounds: float


class Comparison(Frozen):
    """Two cells on the same questions and seeds."""

    label: str
    against: str
    gain: Estimate | None
    """The first's accuracy less the second's."""
    token_ratio: Estimate | None


class SweepResult(Result):
    """Which policy answered how well, for how many tokens."""

    table: str | None = None
    """The path of a CSV with a row for each finished trial."""
    parquet: str | None = None
    report: str | None = None
    trials: int = 0
    planned_trials: int = 0
    questions: int = 0
    """Those behind `scores` and `comparisons`."""
    scores: tuple[Score, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
