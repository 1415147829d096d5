"""The same actions with the same results, and nothing new in between."""

import re
from collections.abc import Sequence

from leeboard.monitor.history import History, Signal
from leeboard.monitor.steps import Step
from leeboard.wording import quoted

PENDING_PATIENCE = 6
PAUSED_PATIENCE = 9
# These move something on at each call, even where the result does not show it.
_STEPPING = re.compile(r"press|keyboard|scroll|next|move|step|undo", re.IGNORECASE)


def detect(history: History) -> Signal | None:
    if not history.is_acting or history.stale_steps < 2:
        return None
    repeats = history.steps[-history.stale_steps :]
    cycle = list({step.origin: step for step in repeats}.values())
    origins = {step.origin for step in cycle}
    before = history.steps[: -len(repeats)][-len(cycle) :]
    run = [step for step in before if step.origin in origins] + repeats
    times = sum(step.origin == run[-1].origin for step in run)
    times = max(times, history.stale_steps // len(cycle))  # a run may outgrow the window
    if times <= _patience(history, cycle):
        return None
    turns = sorted({turn for step in run for turn in (step.call.turn, step.turn)})
    if _undoes_itself(cycle):
        return Signal(
            "oscillation",
            turns,
            repeats[0].call.turn,
            f"One change was made and undone again and again: {_describe(cycle[0])}.",
            "Put both requirements in front of the agent at once, or have a person choose.",
        )
    if len(cycle) == 1:
        outcome = "failed in the same way" if run[-1].failed else "gave the same result"
        evidence = f"{_describe(run[-1])} {outcome} {times} times: {quoted(run[-1].output)}."
    else:
        evidence = (
            f"A cycle of {len(cycle)} actions, from {_describe(run[0])}, "
            f"came round {times} times with the same results."
        )
    advice = "Tell the agent that this was already tried and what it gave, and cap its retries."
    return Signal("loop", turns, repeats[0].call.turn, evidence, advice)


def _patience(history: History, cycle: Sequence[Step]) -> int:
    """How many times round is still reasonable."""
    work = [step for step in cycle if not step.call.is_pause]
    failed = any(step.failed for step in work)
    pauses = any(step.call.waits for step in cycle)
    pending = bool(work) and all(step.is_pending for step in work)
    if pending or (pauses and len(work) <= 1 and not failed):
        usual = PAUSED_PATIENCE if pauses else PENDING_PATIENCE
    elif pauses and len(work) == 1:
        usual = 4  # backing off is the right answer to a passing fault
    elif len(work) == 1 and not failed and _STEPPING.search(work[0].call.name):
        usual = PENDING_PATIENCE
    else:
        usual = 2 if failed or len(cycle) > 2 else 3
    asked = history.request.allowance(is_waiting=pending or pauses, is_check=len(work) <= 1)
    return max(usual, asked)


def _undoes_itself(cycle: Sequence[Step]) -> bool:
    """Whether two calls hold the same words in another order, as an edit and its reverse do."""
    calls = {step.call.key: step.call for step in cycle}.values()
    return len({(call.name, *sorted(call.words)) for call in calls}) < len(calls)


def _describe(step: Step) -> str:
    return quoted(f"{step.call.name} {step.call.arguments}")
