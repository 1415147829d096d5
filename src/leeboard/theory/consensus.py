"""Consensus under a token budget (arXiv 2608.25099). Beliefs are rows, and a round is x <- W x."""

import math
from dataclasses import dataclass

import numpy as np

from leeboard.theory.graph import Floats, Indices

RING_WEIGHT = 0.2
"""The share of each ring neighbour in the paper's example."""
OPENNESS = 0.75
"""How far an agent that hears everyone moves to the mean, in the paper's example."""


def spread(rows: Floats) -> float:
    """The root mean square length of the rows, without overflow."""
    largest = float(np.abs(rows).max(initial=0))
    if largest == 0:
        return 0.0
    return largest * math.sqrt(float(np.square(rows / largest).sum()) / len(rows))


def disagreement(beliefs: Floats) -> float:
    """D, the root mean square distance of the beliefs from their mean."""
    shifted = beliefs - beliefs[0]  # So that equal beliefs give exactly 0.
    return spread(shifted - shifted.mean(axis=0))


def contraction(mixing: Floats) -> float:
    """The most of D that a round can leave: W's second singular value, if doubly stochastic."""
    return float(np.linalg.norm(mixing - mixing.mean(axis=0), 2))


def complete(agents: int) -> Floats:
    return (1 - OPENNESS) * np.eye(agents) + OPENNESS / agents


def ring(agents: int, order: Indices | None = None) -> Floats:
    """`order` lists the agents as they sit."""
    seats = np.arange(agents) if order is None else order
    mixing = (1 - 2 * RING_WEIGHT) * np.eye(agents)
    neighbours = seats[np.arange(agents) - 1]
    mixing[seats, neighbours] += RING_WEIGHT
    mixing[neighbours, seats] += RING_WEIGHT
    return mixing


def star(agents: int) -> Floats:
    hears = np.zeros((agents, agents))
    hears[0, 1:] = hears[1:, 0] = 1
    return mixing_on(hears)


def mixing_on(weights: Floats) -> Floats:
    """W for any graph, by Metropolis weights: doubly stochastic where the graph is undirected."""
    relative = weights / (weights.max() or 1)
    heard = relative.sum(axis=1)
    mixing = OPENNESS * relative / (1 + np.maximum.outer(heard, heard))
    return np.asarray(mixing + np.diag(1 - mixing.sum(axis=1)))


def peer_counts(mixing: Floats) -> Indices:
    return np.asarray((mixing != 0).sum(axis=1) - (mixing.diagonal() != 0))


@dataclass(frozen=True, slots=True)
class Certificate:
    """Rounds that are enough for the switching rule, if agents really average."""

    complete_rounds: int
    ring_rounds: int

    def cost(self, complete_round: float, ring_round: float) -> float:
        return self.complete_rounds * complete_round + self.ring_rounds * ring_round


def certificate(
    start: float, threshold: float, tolerance: float, complete_rate: float, ring_rate: float
) -> Certificate:
    """Each phase takes ceil(log(goal / start) / log(rate)) rounds.

    The ring phase starts from D0 where that is already under the threshold.
    """
    switch = max(threshold, tolerance)
    return Certificate(
        _rounds(start, switch, complete_rate), _rounds(min(start, switch), tolerance, ring_rate)
    )


def _rounds(start: float, goal: float, rate: float) -> int:
    if start <= goal:
        return 0
    return 1 if rate == 0 else math.ceil(math.log(goal / start) / math.log(rate))
