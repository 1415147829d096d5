"""Talk that has wandered from its task. That is a remark, and no reason to stop."""

from leeboard.monitor.history import History
from leeboard.wording import quoted

SPAN = 6
MOST_COSINE = 0.15


def drift_note(history: History) -> str | None:
    task, recent = history.task, history.talk[-SPAN:]
    if task is None or len(history.talk) < SPAN + 1 or history.turns % 2 or len(task.stems) < 4:
        return None
    said = frozenset().union(*(message.stems for message in recent))
    if len(said) < 20 or len(task.stems & said) > 0.15 * len(task.stems):
        return None
    if history.may_embed and task.is_english:
        seed, *vectors = history.vectors([task, *recent])
        if sum(float(seed @ vector) for vector in vectors) > MOST_COSINE * SPAN:
            return None
    elif task.stems & said:
        return None
    return f"By turn {recent[0].turn} the talk has drifted from its task, {quoted(task.text)}."
