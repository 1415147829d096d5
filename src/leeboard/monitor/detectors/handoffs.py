"""Agents who pass a task back and forth, and add nothing to it."""

from collections.abc import Sequence

from leeboard.monitor import cues
from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.talk import (
    echo,
    involves_a_person,
    is_enough,
    latest_rounds,
    novelty,
    semantic_echo,
    stale_run,
    takes_up_news,
    turns_of,
    with_first_round,
)
from leeboard.monitor.text import fold
from leeboard.wording import quoted

LEAST = 5
MOST_NOVELTY = 0.6
ECHO = 0.3
SEMANTIC_ECHO = 0.62


def detect(history: History) -> Signal | None:
    recent = latest_rounds(stale_run(history), LEAST)
    if not is_enough(recent, LEAST) or novelty(recent) > MOST_NOVELTY:
        return None
    if involves_a_person(history, recent):
        return None
    if sum(_passes_on(message, recent) for message in recent) < 0.8 * len(recent):
        return None
    if not any(message.handoff for message in recent) and takes_up_news(history, recent):
        return None
    if echo(history, recent) < ECHO and semantic_echo(history, recent) < SEMANTIC_ECHO:
        return None
    return Signal(
        "loop",
        turns_of(with_first_round(history, recent)),
        recent[0].turn,
        f"The task was handed on {len(recent)} more times with nothing added: "
        f"{quoted(recent[-1].text)}.",
        "Give the task one owner, or send it to a person after the second hand-off.",
    )


def _passes_on(message: Message, recent: Sequence[Message]) -> bool:
    if message.handoff or cues.has("passing", message.quiet):
        return True
    others = {other.speaker for other in recent} - {message.speaker}
    names = (fold(name).replace("_", " ").removesuffix("agent").strip() for name in others)
    return any(len(name) > 1 and name in message.quiet.replace("_", " ") for name in names)
