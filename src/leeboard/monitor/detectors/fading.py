"""Talk that has run out: thanks, goodbyes, emoji, blanks, and fragments after full messages."""

from collections import Counter
from itertools import islice, pairwise

from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.talk import (
    can_embed,
    from_first_stale,
    is_enough,
    latest_rounds,
    moves_on,
    takes_up_news,
    trailing,
    turns_of,
    was_asked_for,
)
from leeboard.wording import quoted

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
    run = _dwindled(history) or _closings(history)
    if not run or was_asked_for(history, run):
        return None
    lone_blanks = sum(a.speaker == b.speaker and not b.text.strip() for a, b in pairwise(run))
    if lone_blanks >= 3:
        return None  # these are judged, with more patience, as repeats
    stale = from_first_stale(run)
    return Signal(
        "collapse",
        turns_of(stale),
        max(stale[0].turn, run[2].turn),
        f"{len(run)} messages in a row say next to nothing, such as {quoted(run[-1].text)}.",
        "The work is over: give the agents a way to end the conversation.",
    )


def _dwindled(history: History) -> list[Message]:
    """The latest messages that are empty, or far shorter than their speakers' used to be."""
    run = trailing(history, _is_faded, lapses=1)
    if not is_enough(run, LEAST):
        return []
    # Work can be terse too, but then every message is a plain statement of something new.
    signs = sum(_is_token(m) or m.novelty <= 0.34 or m.courtesies > 0 for m in run)
    return run if signs >= 3 else []


def _is_faded(history: History, index: int) -> bool:
    message = history.talk[index]
    if not message.words:
        return True
    if message.size > 1500:
        return False
    if _is_token(message):
        return not message.has_new_fact and not (message.stems and moves_on(history, index))
    blanks = [not old.text.strip() for old in history.talk[:index][-2:]]
    if blanks == [False, True] and message.size <= 400:  # an answer to someone's silence
        return (message.asks or message.novelty <= 0.45) and not moves_on(history, index)
    longest = history.longest.get(message.speaker, 0)
    shrinkage = longest / message.size if longest >= LONG else 1
    if message.asks or not (
        (shrinkage >= 8 and message.size <= 250)
        or (shrinkage >= 3 and message.novelty <= 0.2)
        or (shrinkage >= 2 and message.courtesies)
        or (message.novelty <= 0.45 and message.courtesies >= 3)
    ):
        return False
    return not moves_on(history, index)


def _is_token(message: Message) -> bool:
    """Whether it is only a gesture: a courtesy, a symbol, a stage direction or a stale cheer."""
    if not message.words or message.is_courtesy:
        return True
    said = message.quiet.strip()
    if 0 < len(message.stems) <= 5 and said[0] + said[-1] in ("**", "()"):
        return True
    return message.size <= 80 and said.endswith("!") and message.novelty <= 0.4


def _is_slight(history: History, index: int) -> bool:
    message = history.talk[index]
    if message.size > 300 or (message.asks and not message.is_courtesy):
        return False
    return not moves_on(history, index)


def _closings(history: History) -> list[Message]:
    """The latest short messages, if most of every speaker's are closings, in whatever words."""
    suspects = trailing(history, _is_slight)
    for least, most_others in ((LEAST, 0), (LEAST + 2, 3)):
        recent = latest_rounds(suspects, least)
        if not is_enough(recent, least) or takes_up_news(history, recent):
            continue
        others = [message for message in recent if not _is_token(message)]
        if len(others) > most_others and can_embed(history, recent):
            others = _unlike_closings(history, others, most_others)
        closers = Counter(message.speaker for message in recent if message not in others)
        if len(others) <= most_others and all(closers[m.speaker] >= 2 for m in recent):
            return recent
    return []


def _unlike_closings(history: History, messages: list[Message], most: int) -> list[Message]:
    """Those that mean something else. It stops embedding once there are more than `most`."""
    closings = history.fixed_vectors(CLOSINGS)
    unlike = (
        message
        for message in reversed(messages)
        if (closings @ history.vectors([message])[0]).max() < CLOSING_COSINE
    )
    return list(islice(unlike, most + 1))
