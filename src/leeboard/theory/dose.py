"""How hard a late verifier may push on one mode (Itkin, arXiv 2606.27409).

    x[t+1] = a x[t] - b x[t - delay]

`a` is the retention and `b` the dose. The mode settles while every root of
z^(delay+1) - a z^delay + b lies inside the unit circle.
"""

import math


def ceiling(delay: int, retention: float = 1.0) -> float:
    """The dose at which stability is first lost; 0 where the mode is unstable with no dose."""
    if not -1 < retention <= 1:
        return 0.0
    angle = _angle(delay, retention)
    return math.hypot(math.cos(angle) - retention, math.sin(angle))


def period(delay: int, retention: float = 1.0) -> float:
    """The rounds in one swing at the ceiling. Infinite where the error grows without swinging."""
    if retention > 1:
        return math.inf
    if retention <= -1:
        return 2.0
    return 2 * math.pi / _angle(delay, retention)


def calm_dose(delay: int, retention: float = 1.0) -> float:
    """The largest dose that never overshoots: a^(delay+1) delay^delay / (delay+1)^(delay+1).

    Two real roots meet there. A mode with negative retention overshoots whatever the dose,
    and one with retention over 1 is unstable: both get 0.
    """
    if not 0 < retention <= 1:
        return 0.0
    return retention * (retention * delay / (delay + 1)) ** delay / (delay + 1)


def _angle(delay: int, retention: float) -> float:
    """Where on the unit circle the first root leaves."""
    if delay == 0:
        return math.pi
    if retention < 0:
        # The paper's closed form needs a >= 0. With an odd delay z -> -z turns a into -a; with
        # an even one a root reaches -1 at the dose 1 + a, below which none can leave.
        return math.pi - _angle(delay, -retention) if delay % 2 else math.pi
    low, high = 0.0, math.pi / (delay + 1)
    while low < (middle := (low + high) / 2) < high:
        if math.sin((delay + 1) * middle) > retention * math.sin(delay * middle):
            low = middle
        else:
            high = middle
    return high
