"""The ceiling of any loop: two delays, directed graphs, and a dose and a delay for each agent."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leeboard.errors import LeeboardError
from leeboard.theory import dose as scalar
from leeboard.theory.graph import Floats
from leeboard.theory.locus import NEVER, Crossing, loop_crossing, mode_crossing
from leeboard.theory.loop import Loop

MAX_DELAY = 1_000
MAX_UNEVEN_AGENTS = 100
MAX_UNEVEN_STATES = 1_500
"""Agents times rounds remembered, where doses or delays differ."""

_ROUNDING = 1e-12
_EDGE = 1e-9
"""A dose this close to the ceiling swings for ever, as far as anyone will wait."""


class Recommendation(NamedTuple):
    dose: float
    calm: bool
    """False where no dose can keep the team's slowest error from overshooting."""


def largest_step(loop: Loop) -> float:
    """The step at which the team goes unstable with no verifier at all.

    z^d (z - 1) + p has its roots inside the unit circle while
    |p| < 2 sin((pi/2 - |arg p|) / (2d + 1)), and p is the step times an eigenvalue.
    """
    modes = loop.modes
    modes = modes[np.abs(modes) > _ROUNDING * np.abs(modes).max()]
    room = np.maximum(math.pi / 2 - np.abs(np.angle(modes)), 0)
    limits = 2 * np.sin(room / (2 * loop.message_delay + 1)) / np.abs(modes)
    return float(limits.min(initial=math.inf))


def first_loss(loop: Loop) -> Crossing:
    """The ceiling, where stability is first lost as the dose rises from 0, and the period there.

    The ceiling is 0 where the step alone is unstable.
    """
    _check_size(loop)
    if loop.step >= largest_step(loop) * (1 - _ROUNDING):
        return Crossing(0.0, _period_without_verifier(loop))
    best = NEVER
    for part in loop.parts():
        if part.shares.any():
            best = _even_crossing(part, best) if part.even else loop_crossing(part, best)
    return Crossing(float(best.dose), float(best.period))


def settles(loop: Loop, dose: float, ceiling: float) -> bool:
    """Whether every root is inside the unit circle, as it can be again above the ceiling."""
    if 0 < dose < ceiling * (1 - _EDGE):
        return True
    if dose == 0:
        return ceiling > 0 and bool(np.abs(loop.modes).min() > 0)
    return all(
        _modes_settle(part, dose) if part.even else spectral_radius(part, dose) < 1 - _ROUNDING
        for part in loop.parts()
    )


def recommend(loop: Loop, ceiling: float) -> Recommendation:
    """The largest dose at which the slowest mode never overshoots, and at most half the ceiling.

    Where delays differ it is worked out for the longest. Where no dose is calm it is a quarter
    of the ceiling, which is the margin that a lone mode's calm dose leaves.
    """
    pull = max(0.0, loop.step * float(loop.modes.real.min()))
    delay = int(loop.delays[loop.shares > 0].max())
    if loop.message_delay == 0:
        calm = scalar.calm_dose(delay, 1 - pull) if pull <= 1 + _ROUNDING else -1.0
    else:
        calm = _largest_dose_with_a_real_root(pull, delay, loop.message_delay)
    return (
        Recommendation(min(calm, ceiling / 2), True)
        if calm >= 0
        else Recommendation(ceiling / 4, False)
    )


def spectral_radius(loop: Loop, dose: float) -> float:
    """Of the stacked system, whose state is e[t], e[t-1], ... as far back as anyone looks."""
    size, agents = loop.size, np.arange(loop.size)
    stacked = np.eye(size * (loop.memory + 1), k=-size)
    stacked[agents, agents] = 1
    heard = size * loop.message_delay
    stacked[:size, heard : heard + size] -= loop.step * loop.laplacian
    stacked[agents, size * loop.delays + agents] -= dose * loop.shares
    return float(np.abs(np.linalg.eigvals(stacked)).max())


def _pulls(part: Loop) -> NDArray[np.complex128]:
    """The step times each distinct eigenvalue. Of a conjugate pair, one stands for both."""
    pulls = part.step * part.modes
    _, distinct = np.unique(pulls.round(13), return_index=True)
    return pulls[distinct][pulls[distinct].imag >= 0]


def _even_crossing(part: Loop, best: Crossing) -> Crossing:
    delay, share, pulls = int(part.delays[0]), float(part.shares[0]), _pulls(part)
    best = Crossing(best.dose * share, best.period)
    closed_form = (np.abs(pulls) < _ROUNDING) | ((pulls.imag == 0) & (part.message_delay == 0))
    # The closed form falls as |a| grows on either side of 0, so only the extremes can bind.
    if len(real := pulls[closed_form].real):
        for retention in np.minimum(1 - real[[0, -1]], 1).tolist():
            found = Crossing(scalar.ceiling(delay, retention), scalar.period(delay, retention))
            best = min(best, found)
    for pull in pulls[~closed_form].tolist():
        best = mode_crossing(pull, delay, part.message_delay, best)
    return Crossing(best.dose / share, best.period)


def _modes_settle(part: Loop, dose: float) -> bool:
    """Schur and Cohn's test of z^m (z - 1 + p z^-d + dose z^-delay) for each mode p."""
    pulls = _pulls(part)
    # The extremes usually fail, and then the rest need not be tried.
    for batch in (pulls[[0, -1]], *np.array_split(pulls, len(pulls) // 32 + 1)):
        terms = np.zeros((len(batch), part.memory + 2), dtype=np.complex128)
        terms[:, :2] = 1, -1
        terms[:, 1 + part.message_delay] += batch
        terms[:, 1 + part.delays[0]] += dose * part.shares[0]
        while len(batch) and terms.shape[1] > 1:
            reflection = terms[:, -1:] / terms[:, :1].conj()
            if np.abs(reflection).max() >= 1 - _EDGE:
                return False
            terms = (terms - reflection * terms[:, ::-1].conj())[:, :-1]
    return True


def _largest_dose_with_a_real_root(pull: float, delay: int, message_delay: int) -> float:
    """The dose that makes r in (0, 1) a root is r^delay (1 - r - pull r^-d). Negative if none."""
    if pull == 0:
        return scalar.calm_dose(delay)
    low, high = pull ** (1 / message_delay), 1.0
    if low >= high:
        return -1.0
    for _ in range(4):
        roots: Floats = np.linspace(low, high, 4001)
        room = 1 - roots - pull * roots**-message_delay
        if room.max() < 0:
            return -1.0
        doses = np.where(room < 0, -1, roots**delay * room)
        top = int(doses.argmax())
        low, high = roots[max(top - 1, 0)], roots[min(top + 1, 4000)]
    return float(doses[top])


def _period_without_verifier(loop: Loop) -> float:
    """The period at the largest step. Infinite where the error grows without swinging."""
    modes = loop.modes[np.abs(loop.modes) > 0]
    angles = (math.pi - 2 * np.abs(np.angle(modes))) / (2 * loop.message_delay + 1)
    angle = float(angles[np.argmin(np.sin(angles / 2) / np.abs(modes))])
    return 2 * math.pi / angle if angle > 0 else math.inf


def within_limits(loop: Loop) -> bool:
    states = loop.size * (loop.memory + 1)
    return loop.even or (loop.size <= MAX_UNEVEN_AGENTS and states <= MAX_UNEVEN_STATES)


def _check_size(loop: Loop) -> None:
    if not within_limits(loop):
        raise LeeboardError(
            f"Doses or delays that differ between agents are limited to {MAX_UNEVEN_AGENTS} "
            f"agents, and to {MAX_UNEVEN_STATES:,} for agents x (longest delay + 1); this has "
            f"{loop.size:,} x {loop.memory + 1:,}. Plan with one dose and one delay for all."
        )
