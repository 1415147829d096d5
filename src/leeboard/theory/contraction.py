"""How fast an iteration x ← V(x) closes in on its fixed point."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True, slots=True)
class Contraction:
    gamma: float | None
    """None until there are two steps to compare."""
    distance_to_go: float | None
    """None where the steps give no sign of shrinking."""


def measure_contraction(steps: Sequence[float]) -> Contraction:
    """Estimate γ from the distances d[k] = ‖x[k+1] − x[k]‖ between successive iterates.

    γ is the least-squares solution of d[k+1] = γ d[k]. If V is a contraction with that factor,
    the fixed point lies at most γ/(1−γ) times the last step away. The steps sample V along one
    path only, so this is an estimate and no proof.
    """
    weight = sum(step**2 for step in steps[:-1])
    gamma = sum(before * after for before, after in pairwise(steps)) / weight if weight else None
    if steps and steps[-1] == 0:
        return Contraction(gamma, 0.0)
    if gamma is None or gamma >= 1:
        return Contraction(gamma, None)
    return Contraction(gamma, steps[-1] * gamma / (1 - gamma))
