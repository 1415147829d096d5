"""The same messages, noise apart, in a cycle of any period up to 8."""

from collections.abc import Sequence
from itertools import combinations

from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.notes import LEAST_BLANKS, may_have_lost_calls
from leeboard.monitor.talk import turns_of, was_asked_for
from leeboard.wording import quoted

LONGEST_PERIOD = 8
LOST_CALLS = 24


def detect(history: History) -> Signal | None:
    talk = history.talk
    if len(talk) < 4 or talk[-1].new_stems or talk[-1].new_words:
        return None
    said = [message.key for message in reversed(talk)]
    signed = [(message.speaker, message.key) for message in reversed(talk)]
    for period in range(1, LONGEST_PERIOD + 1):
        # A long cycle counts whoever's turn it is. In a short one, other speakers may be voting.
        keys: Sequence[object] = said if len(set(said[:period])) >= 3 else signed
        matches = [now == then for now, then in zip(keys, keys[period:], strict=False)]
        repeated = [*matches, False].index(False)
        run = talk[-repeated - period :]
        if repeated < 3 or repeated < _least_repeats(history, run[:period]):
            continue
        if period <= 2 and was_asked_for(history, run):
            return None
        evidence = f"{quoted(run[0].text)} was said {len(run)} times."
        if not any(message.text.strip() for message in run):
            evidence = f"{len(run)} messages in a row are blank."
        elif len({message.key for message in run}) > 1:
            evidence = f"A cycle of {period} messages, from {quoted(run[0].text)}, keeps repeating."
        is_empty = all(not message.stems or message.is_courtesy for message in run[:period])
        is_echo = period > 1 and len({message.key for message in run}) == 1
        return Signal(
            "collapse" if is_empty or is_echo else "loop",
            turns_of(run),
            run[period].turn,
            evidence,
            "Stop the run, or give the agents something that they do not have yet.",
        )
    return None


def _least_repeats(history: History, cycle: Sequence[Message]) -> int:
    period = len(cycle)
    speakers = {message.speaker for message in cycle}
    if len(speakers) == 1 and not any(message.text.strip() for message in cycle):
        return (LOST_CALLS if may_have_lost_calls(history) else LEAST_BLANKS) - 1
    if len(speakers) == period > 2 and any(_are_alike(*pair) for pair in combinations(cycle, 2)):
        return 2 * period + 1  # a panel's answers may stand for three rounds
    return period + 2


def _are_alike(first: Message, second: Message) -> bool:
    shared = first.vocabulary & second.vocabulary
    return len(shared) >= 0.7 * len(first.vocabulary | second.vocabulary)
