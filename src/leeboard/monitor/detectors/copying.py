"""Speakers who copy one another's phrases, or refill one frame, message after message."""

import re

from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.talk import (
    from_first_stale,
    is_enough,
    moves_on,
    trailing,
    turns_of,
    was_asked_for,
)
from leeboard.wording import quoted

LEAST = 5
COPIED = 0.33
ECHOED = 0.2
LOOK_BACK = 8
_NAME = re.compile(r"[a-z:] [A-Z]\w|[а-я:] [А-Я]|[`\"]\w|\w[./_]\w")


def detect(history: History) -> Signal | None:
    if len(history.talk) <= LEAST:
        return None
    run = trailing(history, _is_copied, lapses=1)
    if not is_enough(run, LEAST) or was_asked_for(history, run):
        return None
    stale = from_first_stale(run)
    return Signal(
        "collapse",
        turns_of(stale),
        stale[0].turn,
        f"{len(run)} messages in a row are largely made of earlier ones: {quoted(run[-1].text)}.",
        "Stop the run, or replace the history with a summary and a new question.",
    )


def _is_copied(history: History, index: int) -> bool:
    message = history.talk[index]
    if message.is_first or len(message.words) < 8 or message.novelty > 0.5:
        return False
    earlier = history.talk[max(0, index - LOOK_BACK) : index]
    if _share(message, earlier) < COPIED:
        return False
    # A template belongs to one role. When each speaker takes over the other's, it is an echo.
    others = [old for old in earlier[-2:] if old.speaker != message.speaker]
    if _share(message, others) >= ECHOED and (len(message.words) > 80 or _is_vague(message)):
        is_prose = "```" not in message.text and len(message.numbers) < 0.03 * len(message.words)
        return is_prose or not message.has_new_fact
    return len(message.words) > 30 and not moves_on(history, index)


def _is_vague(message: Message) -> bool:
    """Whether it is sure to name no item. Scripts without capitals give no sign of a name."""
    is_cased = message.text != message.text.upper()
    return is_cased and not (message.numbers or _NAME.search(message.text))


def _share(message: Message, earlier: list[Message]) -> float:
    """The share of its three-word phrases that are in the earlier messages."""
    copied = frozenset().union(*(message.phrases & old.phrases for old in earlier))
    return len(copied) / len(message.phrases)
