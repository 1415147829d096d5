"""One frame refilled with the same few words, which only change places.

Work that goes through combinations reuses words too, but each keeps to its slot: a page, then a
language. Pairs (from here, to there) share two slots, and are one speaker's job.
"""

from collections import defaultdict
from collections.abc import Sequence

from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.talk import is_enough, latest_by, novelty, trailing, turns_of, was_asked_for
from leeboard.monitor.templates import common_frame, slots_of
from leeboard.wording import quoted

LEAST = 6
MOST_NOVELTY = 0.1
LEAST_FRAME = 0.3
"""The share of a message's words that all of them keep."""
LEAST_WANDERERS = 3
LONGEST = 80


def detect(history: History) -> Signal | None:
    run = trailing(history, _reuses_words)
    if not is_enough(run, LEAST):
        return None
    own = (latest_by(run, message.speaker, LEAST) for message in run[-2:])
    if not any(_is_shuffled(history, rows) for rows in (run[-LEAST:], *own)):
        return None
    if was_asked_for(history, run):
        return None
    return Signal(
        "collapse",
        turns_of(run),
        run[0].turn,
        f"{len(run)} messages in a row only shuffle the same words: {quoted(run[-1].text)}.",
        "Give the conversation a concrete question, or end it.",
    )


def _reuses_words(history: History, index: int) -> bool:
    message = history.talk[index]
    is_stale = len(message.new_stems) <= 1 and 4 <= len(message.words) <= LONGEST
    return is_stale and not (message.numbers or message.has_new_fact)


def _is_shuffled(history: History, rows: Sequence[Message]) -> bool:
    if len(rows) < LEAST or novelty(rows) > MOST_NOVELTY:
        return False
    if len({row.key for row in rows}) < LEAST - 1:
        return False  # A panel's rankings may stand. Exact repeats are another detector's.
    frame = common_frame([row.words for row in rows])
    if any(len(frame) < LEAST_FRAME * len(row.words) for row in rows):
        return False
    places = defaultdict(set)
    for row in rows:
        for slot, word in slots_of(row.words, frame):
            places[word].add(slot)
    slots = 2 if len({row.speaker for row in rows}) > 1 else 3
    wanderers = {word for word, seen in places.items() if len(seen) >= slots}
    # Items that the task names may have been given to be put in every order.
    asked = history.task.vocabulary if history.task else frozenset()
    return len(wanderers) >= LEAST_WANDERERS and not wanderers <= asked
