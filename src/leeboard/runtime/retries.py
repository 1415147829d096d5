"""When to try a call again. Each try is a budgeted call of its own."""

from collections.abc import Sequence

from leeboard.models.base import Fault, ModelError

TRIES: dict[Fault, int] = {"rate_limit": 10, "server": 4, "unreachable": 3, "timeout": 2}
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 120.0
"""A server that asks for a longer wait fails the call, and the run can be resumed later."""


def pause_before_retry(faults: Sequence[ModelError], jitter: float) -> float | None:
    """Seconds to wait after the last of a call's faults, or None to give up."""
    last = faults[-1]
    alike = sum(error.fault == last.fault for error in faults)
    if alike >= TRIES.get(last.fault, 1):
        return None
    if last.retry_after is not None:
        return last.retry_after if last.retry_after <= LONGEST_PAUSE else None
    return FIRST_PAUSE * 2.0 ** (alike - 1) * (1 + jitter)
