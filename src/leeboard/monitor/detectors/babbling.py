"""Speakers who run on with one phrase, mark or blank line, in turns too short for `stutter`."""

import re
from collections import Counter

from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.talk import trailing, turns_of
from leeboard.wording import quoted

LEAST_TURNS = 3
LEAST_BLANKS = 8
LONGEST = 600
PHRASE = 4
LARGELY, MOSTLY = 0.4, 0.6
"""Shares of a message's phrases that are repeats."""

# Words, line breaks and runs of one mark. Scripts that may have no spaces go by character.
_PIECE = re.compile(r"([^\W\u2e80-\ud7ff]+|\n|(\S)\2*)")
_MARKUP = re.compile(r"[|{\[`\t]")
_WORD = re.compile(r"[^\W\d_]{3}")


def detect(history: History) -> Signal | None:
    run = trailing(history, _babbles)
    if len(run) < LEAST_TURNS or len({message.speaker for message in run}) < 2:
        return None
    if all(message.novelty > 0.5 for message in run):
        return None  # lists or padding, around something new each time
    said = next((quoted(message.text) for message in run if message.text.strip()), "blank lines")
    return Signal(
        "collapse",
        turns_of(run),
        run[1].turn,
        f"{len(run)} messages in a row only run on with one phrase or none, such as {said}.",
        "Raise the repetition penalty, or give the speakers a fresh subject.",
    )


def _babbles(history: History, index: int) -> bool:
    message, before = history.talk[index], history.talk[index - 1]
    if not message.text.strip():
        return len(message.text) >= LEAST_BLANKS
    if message.size > LONGEST or _is_data(message.text):
        return False
    share = _repeated_share(message.folded)
    if share >= MOSTLY or (share >= LARGELY and not message.has_new_fact):
        return True
    is_sequel = index > 0 and _carries_on(before, message)
    return is_sequel and _repeated_share(message.folded, before.folded) >= MOSTLY


def _is_data(said: str) -> bool:
    """Tables, code and the rows of a game's board repeat themselves too."""
    widths = Counter(len(line) for line in said.split("\n") if not _WORD.search(line))
    is_board = any(width >= 3 and rows >= 3 for width, rows in widths.items())
    return is_board or _MARKUP.search(said) is not None


def _carries_on(before: Message, message: Message) -> bool:
    """Whether it takes up another speaker's repeating text where that broke off."""
    is_mid_text = not message.text[0].isalnum() or message.text[0].islower()
    if before.speaker == message.speaker or before.size > LONGEST or not is_mid_text:
        return False
    return _repeated_share(before.folded) > 0


def _repeated_share(said: str, earlier: str = "") -> float:
    phrases = _phrases(said)
    if len(phrases) < PHRASE:
        return 0.0
    return 1 - len(set(phrases).difference(_phrases(earlier))) / len(phrases)


def _phrases(said: str) -> list[tuple[str, ...]]:
    pieces = [piece for piece, _ in _PIECE.findall(said)]
    return list(zip(*(pieces[start:] for start in range(PHRASE)), strict=False))
