"""Speakers who run on with blank lines or one phrase, in turns too short for `stutter`."""

from leeboard.monitor.detectors.talk import trailing, turns_of
from leeboard.monitor.history import History, Signal
from leeboard.wording import quoted

LEAST_TURNS = 3
LEAST_BLANKS = 8
LEAST_WORDS = 9
MOST_DISTINCT = 0.6
"""Of a message's four-word phrases."""


def detect(history: History) -> Signal | None:
    run = trailing(history, _babbles)
    if len(run) < LEAST_TURNS or len({message.speaker for message in run}) < 2:
        return None
    said = next((quoted(message.text) for message in run if message.words), "blank lines")
    return Signal(
        "collapse",
        turns_of(run),
        run[1].turn,
        f"{len(run)} messages in a row only run on with one phrase or none, such as {said}.",
        "Raise the repetition penalty, or give the speakers a fresh subject.",
    )


def _babbles(history: History, index: int) -> bool:
    message = history.talk[index]
    if not message.text.strip():
        return len(message.text) >= LEAST_BLANKS
    words = message.words
    if len(words) < LEAST_WORDS or message.size > 600:
        return False
    # Tables, code and lists of results repeat their frames too.
    is_data = message.has_new_fact or any(mark in message.text for mark in "|{[`\t")
    phrases = set(zip(words, words[1:], words[2:], words[3:], strict=False))
    return len(phrases) <= MOST_DISTINCT * (len(words) - 3) and not is_data
