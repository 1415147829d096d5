"""The same things said again in other words, by every speaker."""

from collections import Counter

from leeboard.monitor.detectors.talk import (
    echo,
    is_enough,
    latest_rounds,
    novelty,
    semantic_echo,
    stale_run,
    takes_up_news,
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
SYNONYMS = 0.8


def detect(history: History) -> Signal | None:
    run = stale_run(history)
    # Where one side only prompts, the other has said too little to judge yet.
    if sum(not message.is_repeat for message in run) < 5 and len(run) < 8:
        return None
    has_person = any(message.is_from_person for message in run)
    asks = sum(message.asks and len(message.new_stems) > 1 for message in run) > len(run) / 4
    for least, most_new, in_words, in_meaning in (
        WITH_A_PERSON if has_person or asks else AMONG_AGENTS
    ):
        recent = latest_rounds(run, least)
        if not is_enough(recent, least) or novelty(recent) > most_new:
            continue
        if not takes_up_news(history, recent) and _echoes(history, recent, in_words, in_meaning):
            return _signal(recent)
    return None


def _echoes(history: History, recent: list[Message], in_words: float, in_meaning: float) -> bool:
    overlap = echo(history, recent) + ONE_SUBJECT * _has_one_subject(recent)
    if overlap < in_words / 2:
        return False
    if _lists_items(history, recent):
        return semantic_echo(history, recent) >= max(in_meaning, SYNONYMS)
    return overlap >= in_words or semantic_echo(history, recent) >= in_meaning


def _lists_items(history: History, recent: list[Message]) -> bool:
    """Whether a speaker keeps most of their words, yet never fails to add one.

    Only meaning can tell whether those are different items or synonyms.
    """
    lists = False
    for speaker in {message.speaker for message in recent}:
        own = [message for message in history.talk if message.speaker == speaker]
        news = {
            message: "".join(message.stems.difference(*(old.stems for old in own[:index])))
            for index, message in enumerate(own)
            if message in recent
        }
        if any(not (new or m.is_repeat or m.is_courtesy) for m, new in news.items()):
            return False  # someone has run out of synonyms
        if all(0 < len(new) <= 10 for new in news.values()):
            lists = lists or echo(history, list(news)) >= 0.5
    return lists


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
