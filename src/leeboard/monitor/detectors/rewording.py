"""The same things said again in other words, by every speaker."""

from collections import Counter

from leeboard.monitor.history import History, Signal
from leeboard.monitor.messages import Message
from leeboard.monitor.talk import (
    echo,
    involves_a_person,
    is_enough,
    latest_rounds,
    novelty,
    overlap,
    semantic_echo,
    stale_run,
    takes_up_news,
    turns_of,
    with_first_round,
)
from leeboard.wording import quoted

# Each row is enough: (messages, most novelty, least echo in words, least echo in meaning).
AMONG_AGENTS = ((5, 0.5, 0.45, 0.74), (7, 0.55, 0.36, 0.66), (10, 0.5, 0.33, 0.62))
# A person who insists, or asks one thing after another about one subject, soon moves on.
WITH_A_PERSON = ((8, 0.45, 0.6, 0.8), (14, 0.45, 0.42, 0.7))
ONE_SUBJECT = 0.07
SYNONYMS = 0.8
SYNONYM_NOVELTY = 0.12


def detect(history: History) -> Signal | None:
    run = stale_run(history)
    if not run:
        return None
    has_person = involves_a_person(history, run)
    if has_person and run[-1].courtesies and not run[-1].asks:
        return None  # the conversation is ending by itself
    asks = sum(message.asks and len(message.new_stems) > 1 for message in run) > len(run) / 4
    for least, most_new, in_words, in_meaning in (
        WITH_A_PERSON if has_person or asks else AMONG_AGENTS
    ):
        recent = latest_rounds(run, least)
        if not is_enough(recent, least) or novelty(recent) > most_new + SYNONYM_NOVELTY:
            continue
        if sum(not message.is_repeat for message in recent) < 5 and least < 7:
            continue  # one side only prompts, and the other has said too little to judge
        if takes_up_news(history, recent):
            continue
        if novelty(recent) > most_new:  # only meaning can show that so many new words are synonyms
            is_close = echo(history, recent) >= 0.8 * in_words
            if is_close and semantic_echo(history, recent) >= max(in_meaning, 0.76):
                return _signal(history, recent)
        elif _echoes(history, recent, in_words, in_meaning):
            return _signal(history, recent)
    return None


def _echoes(history: History, recent: list[Message], in_words: float, in_meaning: float) -> bool:
    likeness = echo(history, recent) + ONE_SUBJECT * _has_one_subject(recent)
    if likeness < in_words / 2:
        return False
    if _lists_items(history, recent):
        return semantic_echo(history, recent) >= max(in_meaning, SYNONYMS)
    return likeness >= in_words or semantic_echo(history, recent) >= in_meaning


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
    if len(recent) < 7:
        return False
    counts = Counter(stem for message in recent for stem in message.stems)
    return max(counts.values(), default=0) >= len(recent) - 1


def _signal(history: History, recent: list[Message]) -> Signal:
    before, last = recent[-2:]
    is_one_voice = before.speaker != last.speaker and (
        before.key == last.key or overlap(before.stems, last.stems) >= 0.75
    )
    return Signal(
        "collapse" if is_one_voice else "loop",
        turns_of(with_first_round(history, recent)),
        recent[0].turn,
        f"{len(recent)} messages in a row restate earlier ones, such as {quoted(recent[-1].text)}.",
        "Supply what the agents keep asking for, or let one of them decide and move on.",
    )
