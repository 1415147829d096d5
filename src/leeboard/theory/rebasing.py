"""Re-basing: correct on `verdict + (belief now - belief then)`, not on the late verdict itself.

If the verifier reports `scale` times the true error, and the agent moves by `dose` times the
re-based verdict, then

    x[t+1] = (1 - dose) x[t] - dose (scale - 1) x[t - delay]

For 0 < dose <= 1 and 0 < scale < 2 the two coefficients' sizes sum to less than 1, so the error
dies away at every delay, fixed or varying. An agent that takes only a share of each suggested
move just has a smaller dose.
"""

from leeboard.theory.loop import Loop, one_mode

DOSE = 0.5


def rebased(delay: int, dose: float = DOSE, scale: float = 1.0) -> tuple[Loop, float]:
    """The plain loop, and its dose, that a re-based verifier amounts to."""
    return one_mode(delay, 1 - dose), dose * (scale - 1)
