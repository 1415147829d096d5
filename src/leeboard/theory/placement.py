"""Where to put the correctors (Itkin, arXiv 2606.27409).

    M(R) = L + strength I + weight * sum(e_i e_i' for i in R),    H(R) = trace M(R)^-1

H is the error that the team is left with under noise, and the best set R makes it least.
M is inverted once; Woodbury's identity gives every other inverse from that one.
"""

import math
from collections.abc import Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from leeboard.errors import LeeboardError
from leeboard.theory.graph import MAX_WEIGHT, Floats, Graph

STRENGTH = 0.3
WEIGHT = 12.0
MAX_COUNT = 500
MAX_SETS = 200_000
"""Every set is tried where there are at most this many."""

_BATCH = 4096
_SWAP_WORK = 2e10
"""A swap costs about nodes * count^2 steps; this keeps them to seconds at the largest sizes."""
_MAX_CONDITION = 1e7
_TIE = 1e-11


class Placement(NamedTuple):
    nodes: tuple[int, ...]
    error: float


def place(
    graph: Graph, count: int, strength: float = STRENGTH, weight: float = WEIGHT
) -> Placement:
    """The best `count` nodes where all sets can be tried, else greedy's choice after swaps."""
    _check(graph, count, strength, weight)
    if count > 1 and is_exact(len(graph.names), count):
        return place_exactly(graph, count, strength, weight)
    return place_greedily(graph, count, strength, weight)


def is_exact(nodes: int, count: int) -> bool:
    return math.comb(nodes, count) <= MAX_SETS


def team_error(
    graph: Graph, nodes: Sequence[int] = (), strength: float = STRENGTH, weight: float = WEIGHT
) -> float:
    """H for these correctors."""
    return float(np.trace(inverse(graph, nodes, strength, weight)))


def inverse(graph: Graph, nodes: Sequence[int], strength: float, weight: float) -> Floats:
    """M(nodes)^-1."""
    matrix = graph.laplacian()
    matrix[np.diag_indices_from(matrix)] += strength
    matrix[list(nodes), list(nodes)] += weight
    return np.asarray(np.linalg.inv(matrix), dtype=np.float64)


def place_exactly(graph: Graph, count: int, strength: float, weight: float) -> Placement:
    """Try every set. With G = M^-1, a set lowers H by trace((I/weight + G_RR)^-1 (G^2)_RR)."""
    size = len(graph.names)
    # Past half the nodes it is cheaper to start from all of them and choose those to leave out.
    leave_out = count > size / 2
    # A weight beyond this pins a node no harder, and taking it away again would lose every digit.
    pin = min(weight, _MAX_CONDITION * (strength + graph.weights.sum(axis=1).max()))
    picks, change = (size - count, -pin) if leave_out else (count, pin)
    base = inverse(graph, range(size) if leave_out else (), strength, pin)
    square = base @ base
    total = math.comb(size, picks)
    sets = np.fromiter(chain.from_iterable(combinations(range(size), picks)), np.intp)
    sets = sets.reshape(total, picks)
    gains = np.empty(total)
    for start in range(0, total, _BATCH):
        batch = sets[start : start + _BATCH]
        block = batch[:, :, None], batch[:, None, :]
        solved = np.linalg.solve(base[block] + np.eye(picks) / change, square[block])
        gains[start : start + _BATCH] = np.einsum("sii->s", solved)
    best = set(sets[_first_best(gains)].tolist())
    nodes = tuple(node for node in range(size) if (node in best) != leave_out)
    return Placement(nodes, team_error(graph, nodes, strength, weight))


def place_greedily(
    graph: Graph, count: int, strength: float, weight: float, swaps: bool = True
) -> Placement:
    """Add the node that gains most, `count` times; then swap while a swap lowers H."""
    base = inverse(graph, (), strength, weight)
    squares = np.einsum("ij,ji->i", base, base)
    nodes, error = _greedy(base, squares, count, weight)
    if swaps and 1 < count < len(base):
        nodes, error = _swap(base, squares, nodes, weight)
    return Placement(tuple(sorted(nodes)), error)


def _greedy(base: Floats, squares: Floats, count: int, weight: float) -> tuple[list[int], float]:
    """Node i gains (G^2)_ii / (1/weight + G_ii).

    G is kept as `base - left' right`, a rank-one update for each node, with those two diagonals.
    """
    left, right = np.zeros((2, count, len(base)))
    diagonal, squares = base.diagonal().copy(), squares.copy()
    nodes: list[int] = []
    for step in range(count):
        gains = squares / (1 / weight + np.abs(diagonal))
        gains[nodes] = -np.inf
        node = _first_best(gains)
        column = (base[:, node] - right[:, node] @ left) / (1 / weight + diagonal[node])
        row = base[node] - left[:, node] @ right
        onward = base @ column - (right @ column) @ left
        backward = row @ base - (left @ row) @ right
        squares += (row @ column) * column * row - onward * row - column * backward
        diagonal -= column * row
        left[step], right[step] = column, row
        nodes.append(node)
    return nodes, float(diagonal.sum())


def _swap(
    base: Floats, squares: Floats, nodes: list[int], weight: float
) -> tuple[list[int], float]:
    """Make the best exchange of a chosen node for another, until none helps."""
    nodes = list(nodes)
    square_columns, square_rows = base @ base[:, nodes], base[nodes] @ base
    error, after = _exchanges(base, squares, nodes, square_columns, square_rows, weight)
    for _ in range(min(10 * len(nodes), int(_SWAP_WORK / after.size / len(nodes)))):
        place, node = divmod(_first_best(-after.ravel()), len(base))
        if after[place, node] >= error * (1 - 1e-9):
            break
        nodes[place] = node
        square_columns[:, place], square_rows[place] = base @ base[:, node], base[node] @ base
        error, after = _exchanges(base, squares, nodes, square_columns, square_rows, weight)
    return nodes, error


def _exchanges(
    base: Floats,
    squares: Floats,
    nodes: list[int],
    square_columns: Floats,
    square_rows: Floats,
    weight: float,
) -> tuple[float, Floats]:
    """H now, and H after giving up each chosen node (rows) for each other node (columns).

    With S = (I/weight + base_RR)^-1, the inverse now is G = base - base_R S base^R. Giving up
    the j-th node adds (base_R S)_j (S base^R)_j / S_jj to it, and the newcomer gains as in greedy.
    """
    columns, rows = base[:, nodes].T, base[nodes]
    core = np.linalg.inv(rows[:, nodes] + np.eye(len(nodes)) / weight)
    left, right = core.T @ columns, core @ rows
    base_left, right_base = core.T @ square_columns.T, core @ square_rows
    left_back = (rows @ left.T).T @ left
    diagonal = base.diagonal() - (left * rows).sum(axis=0)
    squares = squares + ((left_back - base_left) * rows - left * square_rows).sum(axis=0)
    error = float(diagonal.sum())

    onward, backward = base_left - left_back, right_base - (right @ left.T) @ rows
    pivots = core.diagonal()[:, None]
    lift = left * right / pivots
    loss = lift.sum(axis=1, keepdims=True)
    squares = squares + (onward * right + left * backward) / pivots + loss * lift
    after = error + loss - squares / (1 / weight + np.abs(diagonal + lift))
    after[:, nodes] = np.inf
    return error, after


def _first_best(values: Floats) -> int:
    """The first of the largest, so that rounding does not choose among equals."""
    top = values.max()
    return int(np.argmax(values >= top - _TIE * abs(top)))


def _check(graph: Graph, count: int, strength: float, weight: float) -> None:
    size = len(graph.names)
    if not 0 <= count <= size:
        raise LeeboardError(
            f"The count of correctors must be from 0 to {size:,}, the graph's nodes, not {count}."
        )
    if count > MAX_COUNT:
        raise LeeboardError(f"At most {MAX_COUNT} correctors can be placed, not {count:,}.")
    for name, value in (("strength", strength), ("weight", weight)):
        if not 1 / MAX_WEIGHT <= value <= MAX_WEIGHT:
            raise LeeboardError(
                f"The {name} must be a positive number, from {1 / MAX_WEIGHT:g} to "
                f"{MAX_WEIGHT:g}, not {value:g}."
            )
    least = graph.weights.sum(axis=1).max() / _MAX_CONDITION
    if strength < least:
        raise LeeboardError(
            f"A strength of {strength:g} is too small beside this graph's weights to compute "
            f"with. Raise it above {least:.2g}, or scale the weights down."
        )
