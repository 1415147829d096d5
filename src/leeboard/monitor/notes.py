"""Remarks that are no reason to stop."""

from leeboard.monitor.history import PEOPLE, History
from leeboard.wording import quoted

LEAST_BLANKS = 8
SPAN = 6
MOST_COSINE = 0.15


def note(history: History) -> str | None:
    return _lost_calls(history) or _drift(history)


def may_have_lost_calls(history: History) -> bool:
    """A team's chat is often exported without tool calls or usage, which leaves empty turns."""
    if history.latest.text or history.latest.tokens:
        return False
    return sum(speaker.lower() not in PEOPLE for speaker in history.longest) > 1


def _lost_calls(history: History) -> str | None:
    recent = history.talk[-LEAST_BLANKS:]
    if len(recent) < LEAST_BLANKS or not may_have_lost_calls(history):
        return None
    if any(message.text or message.speaker != recent[0].speaker for message in recent):
        return None
    return (
        f"From turn {recent[0].turn}, {quoted(recent[0].speaker)} sends only empty messages. "
        "Either the log has lost its tool calls, or the agent is stuck."
    )


def _drift(history: History) -> str | None:
    task, recent = history.task, history.talk[-SPAN:]
    if task is None or len(history.talk) < SPAN + 1 or history.turns % 2 or len(task.stems) < 4:
        return None
    said = frozenset().union(*(message.stems for message in recent))
    if len(said) < 20 or len(task.stems & said) > 0.15 * len(task.stems):
        return None
    if history.may_embed and task.is_english and history.vectors([task])[0].any():
        seed, *vectors = history.vectors([task, *recent])
        if sum(float(seed @ vector) for vector in vectors) > MOST_COSINE * SPAN:
            return None
    elif task.stems & said:
        return None
    return f"By turn {recent[0].turn} the talk has drifted from its task, {quoted(task.text)}."
