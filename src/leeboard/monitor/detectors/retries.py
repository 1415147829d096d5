"""One action retried in slightly different forms, always to the same end."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from leeboard.monitor.history import History, Signal
from leeboard.monitor.steps import Step
from leeboard.monitor.templates import is_template
from leeboard.wording import quoted

REWORDED = 5
WALLED = 7


def detect(history: History) -> Signal | None:
    if not history.is_acting or len(history.steps) < REWORDED:
        return None
    last = history.steps[-1]
    if any(step.call.name != last.call.name for step in history.steps[-REWORDED:]):
        return None
    alike = takewhile(
        lambda step: step.call.name == last.call.name and _same_outcome(step, last),
        reversed(history.steps),
    )
    run = list(alike)[::-1]
    if len({step.call.turn for step in run}) < REWORDED:
        return None
    if len({step.call.key for step in run}) < 3 or last.is_pending:
        return None
    # Any item may be absent, but one error for every item means that the fault is elsewhere.
    walled = len(run) >= WALLED and last.failed and not last.found_nothing
    if not walled and not ((last.failed or len(last.output) > 80) and _is_rewording(run)):
        return None
    if len(run) <= history.request.allowance(is_waiting=False, is_check=False):
        return None
    return Signal(
        "loop",
        [step.call.turn for step in run],
        run[1].call.turn,
        f"{len(run)} variations on one call all gave {quoted(last.output)}.",
        "The wording is not the problem: fix the cause, or let the agent say that it is blocked.",
    )


def _same_outcome(step: Step, last: Step) -> bool:
    # The beginnings nearly always differ, which spares a search for noise in long outputs.
    if len(step.output) > 400 and step.output[:20] != last.output[:20]:
        return False
    return last.has_result_of(step)


def _is_rewording(run: Sequence[Step]) -> bool:
    rows = [step.call.words for step in run[-REWORDED:]]
    if all(is_template(*rows[start : start + 3]) for start in range(len(rows) - 2)):
        return False
    overlaps = [len(set(a) & set(b)) / max(len(set(a) | set(b)), 1) for a, b in pairwise(rows)]
    return sum(overlaps) / len(overlaps) >= 0.35
