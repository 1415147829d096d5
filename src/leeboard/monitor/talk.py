"""Questions that several detectors ask about the latest messages."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import dropwhile, pairwise
from math import sqrt
from statistics import fmean, median

from leeboard.monitor import cues
from leeboard.monitor.history import History
from leeboard.monitor.messages import Message
from leeboard.monitor.templates import differs_in_one_slot, is_template

MOST_NEW_STEMS = 12

Test = Callable[[History, int], bool]


def trailing(history: History, test: Test, *, lapses: int = 0) -> list[Message]:
    """The latest messages that pass a test, which is given a position in `history.talk`.

    Up to `lapses` single messages that fail it may lie among them.
    """
    talk = history.talk
    start = len(talk)
    for index in reversed(range(len(talk))):
        verdicts = talk[index].verdicts
        if test not in verdicts:
            verdicts[test] = test(history, index)
        if verdicts[test]:
            start = index
        elif lapses and start == index + 1 < len(talk):
            lapses -= 1
        else:
            break
    return talk[start:]


def is_enough(run: Sequence[Message], least: int) -> bool:
    """A team may go round twice to agree or to take its leave, however large it is."""
    speakers = len({message.speaker for message in run})
    return len(run) >= max(least, 2 * speakers + 1)


def moves_on(history: History, index: int) -> bool:
    """Whether a message brings a new fact, or fills its speaker's template with new content."""
    message = history.talk[index]
    if message.has_new_fact:
        return True
    own = [old for old in history.talk[: index + 1] if old.speaker == message.speaker]
    if any(old.key == message.key for old in own[:-1]):
        return False
    if message.numbers and len(own) > 1 and _has_new_figures(message, own[:-1]):
        return True
    if len(own) > 1 and differs_in_one_slot(own[-2].words, message.words):
        unsaid = message.vocabulary.difference(*(old.vocabulary for old in own[:-1]))
        if unsaid and not message.handoff:
            return True
    # A speaker may take turns between two or three templates.
    return any(_refills_template(own, stride) for stride in (1, 2, 3))


def _refills_template(own: Sequence[Message], stride: int) -> bool:
    rows = [message.words for message in own[::-stride][:3]]
    if len(rows) < 3 or not is_template(*rows):
        return False
    if len(set(map(len, rows))) == 1:
        return True
    # A free-text slot can be reworded too, as the reason given for a hand-off often is.
    slot = own[-1].vocabulary.difference(rows[1])
    unsaid = slot.difference(*(message.vocabulary for message in own[:-1]))
    return len(unsaid) >= 0.5 * len(slot) and not own[-1].handoff


def _has_new_figures(message: Message, own: Sequence[Message]) -> bool:
    """Small numbers soon stop being new, but a new combination of them still is."""
    return len(message.numbers) == len(own[-1].numbers) and all(
        old.numbers != message.numbers for old in own
    )


def was_asked_for(history: History, run: Sequence[Message]) -> bool:
    times = sum(message.speaker == run[-1].speaker for message in run)
    waiting = any(cues.has("pending", message.quiet[:200]) for message in run[-2:])
    return times <= history.request.allowance(is_waiting=waiting, is_check=True)


def stale_run(history: History) -> list[Message]:
    """The latest messages that bring no fact and few new words, from speakers already heard."""
    if len(history.talk) < 5:
        return []
    run = trailing(history, _brings_little, lapses=1)
    lapse = next((message for message in run if not message.verdicts[_brings_little]), None)
    if lapse is not None:
        # One of a speaker's many wordings can look like a template by chance.
        own = [m for m in run if m.speaker == lapse.speaker and not m.is_repeat]
        is_refill = any(differs_in_one_slot(m.words, lapse.words) for m in history.talk)
        if _is_news(lapse) or len(own) < 3 or is_refill:
            run = run[run.index(lapse) :]
        run = [message for message in run if message is not lapse]
    return [] if len(run) < 3 or was_asked_for(history, run) else run


def _is_news(message: Message) -> bool:
    return message.is_first or len(message.new_stems) > MOST_NEW_STEMS or message.has_new_fact


def _brings_little(history: History, index: int) -> bool:
    message = history.talk[index]
    if _is_news(message):
        return False
    if not message.text.strip() and history.talk[index - 1].speaker == message.speaker:
        return False
    return not moves_on(history, index)


def involves_a_person(history: History, run: Sequence[Message]) -> bool:
    """Whether this looks like someone being served. Two agents are often logged as a user too."""
    if not any(message.is_from_person for message in run):
        return False
    return bool(history.steps) or fmean(message.size for message in run) > 110


def latest_rounds(run: list[Message], least: int) -> list[Message]:
    """The end of a run: enough of it to judge, or none if some speaker has been heard only once."""
    if len(run) < least:
        return []
    speakers = Counter(message.speaker for message in run[-2 * least :])
    recent = run[-max(least, 2 * len(speakers) + 1) :]
    return recent if all(speakers[message.speaker] > 1 for message in recent) else []


def takes_up_news(history: History, recent: Sequence[Message]) -> bool:
    """Whether nearly every round brings up something that the next message then answers.

    A loop's new words are synonyms, which nobody takes up.
    """
    speakers = {message.speaker for message in recent}
    start = history.talk.index(recent[0])
    said = {s for old in history.talk[:start][-6:] if old.speaker in speakers for s in old.stems}
    pairs = 0
    for first, second in pairwise(recent):
        pairs += first.speaker != second.speaker and not (first.stems & second.stems) <= said
        said |= first.stems
    return pairs >= max(2, 0.4 * (len(recent) - 1))


def latest_by(messages: Sequence[Message], speaker: str, count: int) -> list[Message]:
    return [message for message in messages if message.speaker == speaker][-count:]


def novelty(messages: Sequence[Message]) -> float:
    """The share of their content words that were new when said."""
    new = sum(len(message.new_stems) for message in messages)
    return new / max(sum(len(message.stems) for message in messages), 1)


def echo(history: History, recent: Sequence[Message]) -> float:
    """How like their own speakers' earlier messages these are, in words: from 0 to 1."""
    return _echo(history, recent, lambda a, b: a.key == b.key or overlap(a.stems, b.stems))


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / max(sqrt(len(first) * len(second)), 1)


def semantic_echo(history: History, recent: Sequence[Message]) -> float:
    """The same in meaning. It is 0 where there is no embedder that can tell."""

    def cosine(a: Message, b: Message) -> float:
        first, second = history.vectors([a, b])
        return float(first @ second)

    return _echo(history, recent, cosine) if can_embed(history, recent) else 0.0


def can_embed(history: History, messages: Sequence[Message]) -> bool:
    return history.may_embed and fmean(m.is_english for m in messages) >= 0.4


def _echo(
    history: History, recent: Sequence[Message], likeness: Callable[[Message, Message], float]
) -> float:
    by_speaker: dict[str, list[float]] = {}
    for message in recent:
        earlier = latest_by(history.talk[: history.talk.index(message)], message.speaker, 4)
        best = max((likeness(message, old) for old in earlier), default=0.0)
        by_speaker.setdefault(message.speaker, []).append(best)
    # One speaker who only says "go on" must not hide another who is getting somewhere.
    means = [fmean(scores) for scores in by_speaker.values()]
    return min(fmean(means), 1.3 * min(means))


def with_first_round(history: History, recent: Sequence[Message]) -> list[Message]:
    """Restatements, after the round of messages that they restate."""
    speakers = {message.speaker for message in recent}
    before = history.talk[: history.talk.index(recent[0])][-len(speakers) :]
    return [*(message for message in before if message.speaker in speakers), *recent]


def from_first_stale(run: Sequence[Message]) -> Sequence[Message]:
    """Without the opening messages that fit the pattern, but still brought many new words."""
    most = max(MOST_NEW_STEMS, median(len(message.new_stems) for message in run))
    return list(dropwhile(lambda message: len(message.new_stems) > most, run))


def turns_of(run: Sequence[Message]) -> list[int]:
    return list(dict.fromkeys(message.turn for message in run))
