"""A decision that is reversed again and again: A, B, A, B, A."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.talk import (
    latest_by,
    latest_rounds,
    novelty,
    overlap,
    stale_run,
    turns_of,
)
from leeboard.wording import quoted

POSITIONS = 5
MOST_NOVELTY = 0.7
CONTRAST = 0.18


def detect(history: History) -> Signal | None:
    run = stale_run(history)
    if not latest_rounds(run, POSITIONS):
        return None
    for speaker in dict.fromkeys(message.speaker for message in run[-2:]):
        own = latest_by(history.talk, speaker, POSITIONS + 1)
        if len(own) < POSITIONS or own[-3] not in run or novelty(own[-3:]) > MOST_NOVELTY:
            continue
        flips = next((part for part in (own[-POSITIONS:], own) if _alternates(part)), None)
        if flips and not _is_work(history, flips):
            return reversal(history, flips)
    return None


def reversal(history: History, flips: Sequence[Message]) -> Signal:
    return Signal(
        "oscillation",
        turns_of([message for message in history.talk if message.turn >= flips[0].turn]),
        flips[2].turn,
        f"A decision keeps being reversed, between {quoted(flips[-2].text, 45)} "
        f"and {quoted(flips[-1].text, 45)}.",
        "Put both requirements in front of the agents at once, or have a person choose.",
    )


def _alternates(own: Sequence[Message]) -> bool:
    """Whether some word marks every other message, and another marks those in between."""
    odd, even = [m.terms for m in own[::2]], [m.terms for m in own[1::2]]
    marks = sorted((_most_marked(odd, even), _most_marked(even, odd)))
    if marks[0] < 2 or marks[1] < 3:
        return False
    # In long messages some words alternate by chance, so the whole must swing as well.
    same_side = fmean(overlap(*pair) for side in (odd, even) for pair in pairwise(side))
    across = fmean(overlap(a.terms, b.terms) for a, b in pairwise(own))
    return same_side - across >= CONTRAST


def _most_marked(side: list[frozenset[str]], other: list[frozenset[str]]) -> int:
    """The most messages of one side that share a word which the other side never uses."""
    exclusive = frozenset().union(*side).difference(*other)
    return max((sum(term in terms for terms in side) for term in exclusive), default=0)


def _is_work(history: History, flips: Sequence[Message]) -> bool:
    """Work alternates too (write, test, write, test), but each pair has a subject of its own."""
    if not all(message.is_repeat for message in flips[2:]):
        return _follows_items(flips)
    partner = history.talk[history.talk.index(flips[-1]) - 1].speaker
    return _follows_items(latest_by(history.talk, partner, POSITIONS))


def _follows_items(own: Sequence[Message]) -> bool:
    pairs = 0
    for first, second in pairwise(own):
        rest = (message.terms for message in own if message not in (first, second))
        pairs += bool((first.terms & second.terms).difference(*rest))
    return pairs >= 2
