"""The same things said again in other words, by every speaker."""

from collections import Counter

from leeboard.monitor.detectors.talk import (
    echo,
    is_enough,
    latest_rounds,
    novelty,
    semantic_echo,
    stale_run,
    turns_of,
)
from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.text import quote

# Each row is enough: (messages, most novelty, least echo in words, least echo in meaning).
AMONG_AGENTS = ((5, 0.5, 0.45, 0.74), (7, 0.55, 0.36, 0.66), (10, 0.5, 0.33, 0.62))
# A person who insists, or asks one thing after another about one subject, soon moves on.
WITH_A_PERSON = ((6, 0.45, 0.6, 0.8), (10, 0.45, 0.42, 0.7))
ONE_SUBJECT = 0.07


def detect(history: History) -> Signal | None:
    run = stale_run(history)
    if not run:
        return None
    has_person = any(message.is_from_person for message in run)
    asks = sum(message.asks and len(message.new_stems) > 1 for message in run) > len(run) / 4
    for least, most_new, in_words, in_meaning in (
        WITH_A_PERSON if has_person or asks else AMONG_AGENTS
    ):
        recent = latest_rounds(run, least)
        if not is_enough(recent, least) or novelty(recent) > most_new:
            continue
        overlap = echo(history, recent)
        if _has_one_subject(recent):
            overlap += ONE_SUBJECT
        if overlap >= in_words or (
            overlap >= in_words / 2 and semantic_echo(history, recent) >= in_meaning
        ):
            return _signal(recent)
    return None


def _has_one_subject(recent: list[Message]) -> bool:
    """Whether one word is in nearly every message of a long exchange between agents."""
    if len(recent) < 7 or any(message.is_from_person for message in recent):
        return False
    counts = Counter(stem for message in recent for stem in message.stems)
    return max(counts.values(), default=0) >= len(recent) - 1


def _signal(recent: list[Message]) -> Signal:
    return Signal(
        "loop",
        turns_of(recent),
        recent[0].turn,
        f"{len(recent)} messages in a row restate earlier ones, such as {quote(recent[-1].text)}.",
        "Supply what the agents keep asking for, or let one of them decide and move on.",
    )
