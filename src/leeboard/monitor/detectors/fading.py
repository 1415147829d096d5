"""Talk that has run out: thanks, goodbyes, emoji, blanks, and fragments after full messages."""

from functools import lru_cache
from typing import TYPE_CHECKING

from leeboard.monitor import cues
from leeboard.monitor.detectors.talk import can_embed, is_enough, moves_on, trailing, turns_of
from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.text import quote
from leeboard.monitor.turns import Embedder

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LEAST = 6
LONG = 500
"""Bytes. A speaker who once said this much and now says far less has dwindled."""
CLOSINGS = (
    "Thank you so much, I really appreciate it.",
    "You're welcome, it was my pleasure.",
    "Goodbye, take care, until next time.",
    "Have a wonderful day!",
    "It was great working with you.",
    "Let me know if you need anything else.",
    "Agreed, we are done here. Nothing more to add.",
    "Great job, you are amazing!",
    "Silence. Stillness. Peace.",
)
CLOSING_COSINE = 0.42


def detect(history: History) -> Signal | None:
    if len(history.talk) < LEAST:
        return None
    run = trailing(history, _is_empty, lapses=1)
    if not is_enough(run, LEAST) or sum(m.verdicts["_is_empty"] for m in run) < LEAST - 1:
        run = _closings(history)
    if not is_enough(run, LEAST):
        return None
    if len({message.speaker for message in run[-LEAST:]}) == 1 and not run[-1].text.strip():
        return None  # one speaker's blanks are judged, with more patience, as repeats
    return Signal(
        "collapse",
        turns_of(run),
        run[2].turn,
        f"{len(run)} messages in a row say next to nothing, such as {quote(run[-1].text)}.",
        "The work is over: give the agents a way to end the conversation.",
    )


def _is_empty(history: History, index: int) -> bool:
    message = history.talk[index]
    if not message.words:
        return True
    longest = history.longest.get(message.speaker, 0)
    if message.is_courtesy:
        return not message.has_new_fact and not _refills(history, index)
    if message.asks or message.size > 1500:
        return False
    if message.novelty <= 0.45 and cues.count("courtesy", message.quiet) >= 3:
        return not moves_on(history, index)
    if longest < LONG or message.size > longest / 2:
        return False
    is_fragment = message.size <= min(longest / 8, 250)
    is_afterword = message.size <= 1200 and (
        cues.has("courtesy", message.quiet)
        or (message.novelty <= 0.2 and message.size <= longest / 3)
    )
    return (is_fragment or is_afterword) and not moves_on(history, index)


def _refills(history: History, index: int) -> bool:
    """Thanks that name a different item each time are part of the work."""
    return len(history.talk[index].new_stems) > 0 and moves_on(history, index)


def _is_slight(history: History, index: int) -> bool:
    message = history.talk[index]
    return message.size <= 250 and not message.asks and not moves_on(history, index)


def _closings(history: History) -> list[Message]:
    """The latest messages that mean a closing, in whatever words."""
    if history.embedder is None:
        return []
    suspects = trailing(history, _is_slight)
    if not is_enough(suspects, LEAST) or not can_embed(history, suspects):
        return []
    closings = _embed_closings(history.embedder)
    run: list[Message] = []
    for message in reversed(suspects):
        if not message.verdicts.get("_is_empty"):
            (vector,) = history.vectors([message])
            if (closings @ vector).max() < CLOSING_COSINE:
                break
        run.insert(0, message)
    return run


@lru_cache(maxsize=2)
def _embed_closings(embedder: Embedder) -> "NDArray[np.float32]":
    return embedder(CLOSINGS)
