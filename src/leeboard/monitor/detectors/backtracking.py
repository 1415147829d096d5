"""Going back and forth between two options, with a fresh reason each time."""

from collections.abc import Sequence

from leeboard.monitor import cues
from leeboard.monitor.detectors.reversals import reversal
from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.talk import latest_by
from leeboard.monitor.templates import is_template

POSITIONS = 6
LEAST_RETRACTIONS = 3
LONGEST = 600
"""Bytes. In longer messages some words alternate by chance."""


def detect(history: History) -> Signal | None:
    talk = history.talk
    if len(talk) < POSITIONS or not _retracts(talk[-1]):
        return None
    for positions in (latest_by(talk, talk[-1].speaker, POSITIONS), talk[-POSITIONS:]):
        if len(positions) == POSITIONS and _goes_back_and_forth(positions):
            return reversal(history, positions)
    return None


def _retracts(message: Message) -> bool:
    return message.size <= LONGEST and cues.has("retraction", message.quiet)


def _goes_back_and_forth(positions: Sequence[Message]) -> bool:
    """Two debaters also name their sides in turn, but they do not say that they are going back."""
    sides = positions[::2], positions[1::2]
    retractions = [sum(map(_retracts, side)) for side in sides]
    if sum(retractions) < LEAST_RETRACTIONS or not all(retractions):
        return False
    if any(is_template(*(message.words for message in side)) for side in sides):
        return False  # Batch work in two steps. Exact repeats are another detector's.
    if sum(message.has_new_fact for message in positions[2:]) > 1:
        return False
    return _has_own_option(*sides) and _has_own_option(*reversed(sides))


def _has_own_option(side: Sequence[Message], other: Sequence[Message]) -> bool:
    """Whether all of one side name something that the other names at most once, in passing."""
    named = frozenset.intersection(*(message.terms for message in side))
    return any(
        sum(term in message.terms for message in other) <= 1 and not cues.has("retraction", term)
        for term in named
    )
