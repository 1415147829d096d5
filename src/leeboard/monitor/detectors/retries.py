"""One action retried in slightly different forms, always to the same end."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from leeboard.monitor.history import History, Signal
from leeboard.monitor.steps import Step
from leeboard.monitor.templates import is_template
from leeboard.monitor.text import split_words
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
    if not _is_futile(run):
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
    return last.has_result_of(step) or _fail_alike(step, last)


def _fail_alike(first: Step, second: Step) -> bool:
    """Whether two errors differ only in repeating their own calls' arguments."""
    if max(len(first.output), len(second.output)) > 400 or not (first.failed and second.failed):
        return False
    differences = set(split_words(first.quiet)).symmetric_difference(split_words(second.quiet))
    return differences.issubset([*first.call.words, *second.call.words])


def _is_futile(run: Sequence[Step]) -> bool:
    last = run[-1]
    if not all(last.has_result_of(step) for step in run[-REWORDED:]):
        # An error that names its item may be about that item, unless the items are all one.
        return len(run) >= WALLED and _is_rewording(run) and _runs_out_of_words(run)
    # Any item may be absent, but one error for every item means that the fault is elsewhere.
    is_walled = len(run) >= WALLED and last.failed and not last.found_nothing
    return is_walled or ((last.failed or len(last.output) > 80) and _is_rewording(run))


def _runs_out_of_words(run: Sequence[Step]) -> bool:
    """Whether at most half of the calls after the first bring a word or a number of their own."""
    seen, fresh = set(run[0].call.words), 0
    for step in run[1:]:
        fresh += any(len(word) > 2 or not word.isalpha() for word in set(step.call.words) - seen)
        seen.update(step.call.words)
    return fresh <= (len(run) - 1) / 2


def _is_rewording(run: Sequence[Step]) -> bool:
    rows = [step.call.words for step in run[-REWORDED:]]
    if all(is_template(*rows[start : start + 3]) for start in range(len(rows) - 2)):
        return False
    overlaps = [len(set(a) & set(b)) / max(len(set(a) | set(b)), 1) for a, b in pairwise(rows)]
    return sum(overlaps) / len(overlaps) >= 0.35
