"""When to intervene."""

import re
from itertools import pairwise

from leeboard.protocols.duet.conversation import Conversation

PATIENCE = 2
"""Turns for which an intervention is left to work before the next: one for each speaker."""
FEWEST_PAIRS = 6
REPEATED_SHARE = 0.5
# Words, marks and line breaks. East Asian scripts, which may have no spaces, go by character.
_PIECE = re.compile(r"[^\W\u2e80-\ud7ff]+|[^ ]")


def is_due(talk: Conversation, *, early: bool) -> bool:
    if talk.interventions and talk.next_turn - talk.interventions[-1].turn < PATIENCE:
        return False
    if talk.monitor.stuck:
        return True
    return early and talk.next_turn > 1 and is_repetitive(*(line.text for line in talk.lines[-2:]))


def is_repetitive(before: str, text: str) -> bool:
    """Whether half of a turn's word pairs repeat itself or the turn before, or both are scraps.

    The monitor waits for several such turns, as its findings stop runs. An intervention that
    was not needed costs far less.
    """
    earlier, pairs = _pairs(before), _pairs(text)
    if len(pairs) < FEWEST_PAIRS:
        return len(earlier) < FEWEST_PAIRS
    return len(set(pairs).difference(earlier)) <= (1 - REPEATED_SHARE) * len(pairs)


def _pairs(text: str) -> list[tuple[str, str]]:
    return list(pairwise(_PIECE.findall(text.casefold())))
