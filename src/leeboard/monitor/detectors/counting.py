"""Two speakers who only carry on each other's count, as base models do."""

from itertools import pairwise

from leeboard.monitor.history import History, Signal
from leeboard.monitor.talk import is_enough, trailing, turns_of
from leeboard.wording import quoted

LEAST = 5


def detect(history: History) -> Signal | None:
    run = trailing(history, _only_counts)
    if not is_enough(run, LEAST):
        return None
    return Signal(
        "collapse",
        turns_of(run),
        run[0].turn,
        f"The speakers only carry on one pattern with other numbers: {quoted(run[-1].text)}.",
        "Give the conversation a new subject, or raise the repetition penalty.",
    )


def _only_counts(history: History, index: int) -> bool:
    message, before = history.talk[index], history.talk[index - 1]
    if not index or message.new_stems or message.speaker == before.speaker:
        return False
    words = [word for word in message.words if not word[0].isdigit()]
    if len(message.numbers) < 3 or len(set(words)) > 0.4 * len(words):
        return False
    # Data jumps about, whereas a count takes the same few small steps.
    values = sorted(set(message.numbers))
    steps = [after - value for value, after in pairwise(values)]
    return message.stems <= before.stems and steps.count(1) >= 0.6 * len(steps)
