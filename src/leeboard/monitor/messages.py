"""What is said: a message, and how much of it is new. Dear measures are taken on demand."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from leeboard.monitor import cues, text
from leeboard.monitor.envelopes import unwrap

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_LIST_MARKER = re.compile(r"^[\s#*(]{0,8}\d{1,3}[.)](?!\d)", re.MULTILINE)
_CLAUSE_END = re.compile(r"[.!?;:,\n—–。、،؟।]+")
_SHORT_NAME = re.compile(r"\b(?:[A-Z]{2,3}|(?<=[a-z] )[B-H]|on(?=[.!])|off)\b", re.ASCII)
_ENGLISH = re.compile(
    r"\b(?:the|and|to|of|you|it|that|this|for|with|we|is|be|are|have|not|now|please|my|our|about"
    r"|what|how|from|can)\b"
)
_FILE_NAME = re.compile(r"\b\w{2,}(?=\.[a-z]{1,4}\b)|(?<=[/`])\w{2,}")
_IDENTIFIER = re.compile(r"\d|[a-z]_[a-z]")


class Message:
    """A turn's words, measured against `earlier`: the messages in the window before it."""

    def __init__(
        self,
        turn: int,
        speaker: str,
        said: str,
        earlier: Sequence["Message"],
        *,
        handoff: bool = False,
        is_from_person: bool = False,
    ) -> None:
        self.is_from_person = is_from_person
        self.turn = turn
        self.speaker = speaker
        self.handoff = handoff
        self.text = text.ends(said)
        self.folded = text.fold(self.text)
        own = next((old.folded for old in earlier[::-1] if old.speaker == speaker), "")
        other = next((old.folded for old in earlier[::-1] if old.speaker != speaker), "")
        folded = unwrap(self.folded, own, other)
        self.quiet = text.quiet_message(folded)
        if len(folded) < 300 and text.DIGITS.search(self.quiet) and cues.has("retrying", folded):
            self.quiet = text.without_ids(self.quiet)
        self.words = text.split_words(self.quiet)
        self.vocabulary = frozenset(self.words)
        self.stems = text.stems(self.vocabulary)
        # Punctuation and emoji count only where there is nothing else, or in a sum.
        exact = " ".join(self.words) if self.stems else "".join(self.quiet.split())
        self.key = hash((exact, said[text.LONGEST // 2 : -text.LONGEST // 2]))
        self.new_stems = _unseen(self.stems, [message.stems for message in earlier])
        self._earlier_words = [message.vocabulary for message in earlier]
        self.is_first = all(message.speaker != speaker for message in earlier)
        self.is_repeat = any(message.key == self.key for message in earlier)
        self.vector: NDArray[np.float32] | None = None
        self.verdicts: dict[object, bool] = {}
        """Judgements that depend on the window, kept so that each is made once."""

    @property
    def novelty(self) -> float:
        """The share of its content words that the window has not seen."""
        return len(self.new_stems) / max(len(self.stems), 1)

    @cached_property
    def new_words(self) -> frozenset[str]:
        return _unseen(self.vocabulary, self._earlier_words)

    @cached_property
    def size(self) -> int:
        """Bytes, which follow the amount said more closely than characters do across scripts."""
        return len(self.text.encode(errors="replace"))

    @cached_property
    def numbers(self) -> tuple[float, ...]:
        return tuple(text.numbers(_LIST_MARKER.sub("", self.quiet)))

    @cached_property
    def has_new_fact(self) -> bool:
        """Whether it brings a number, an identifier or code that the window has not seen."""
        if self.new_words and "```" in self.quiet:
            code = " ".join(self.quiet.split("```")[1::2])
            if not self.new_words.isdisjoint(text.split_words(code)):
                return True
        facts = {word for word in self.new_words if _IDENTIFIER.search(word)}
        if self.new_words and self.size < 600:
            facts |= self.new_words.intersection(_FILE_NAME.findall(self.quiet))
        if facts and _LIST_MARKER.search(self.quiet):
            return not facts.isdisjoint(text.split_words(_LIST_MARKER.sub("", self.quiet)))
        return bool(facts)

    @cached_property
    def terms(self) -> frozenset[str]:
        """Its stems, and the short words that can name a choice: numbers and acronyms."""
        return self.stems.union(_SHORT_NAME.findall(self.text), map(str, self.numbers))

    @cached_property
    def is_english(self) -> bool:
        """The usual embedder reads only English, and finds any two texts in Korean alike."""
        return _ENGLISH.search(self.quiet) is not None

    @cached_property
    def phrases(self) -> frozenset[int]:
        words = self.words
        return frozenset(map(hash, zip(words, words[1:], words[2:], strict=False)))

    @cached_property
    def asks(self) -> bool:
        return "?" in self.quiet or "؟" in self.quiet

    @cached_property
    def courtesies(self) -> int:
        return cues.count("courtesy", self.quiet) if self.size <= 1500 else 0

    @cached_property
    def is_courtesy(self) -> bool:
        """Whether thanks and goodbyes are most of it, or all that is new in it."""
        if len(self.words) <= 3 and cues.has("assent", self.quiet) and len(self.stems) <= 2:
            return True
        if not self.courtesies:
            return False
        rest = " ".join(
            clause for clause in _CLAUSE_END.split(self.quiet) if not cues.has("courtesy", clause)
        )
        news = self.new_stems & text.stems(frozenset(text.split_words(rest)))
        return len(news) <= 1 or len(rest) <= 0.5 * len(self.quiet)


def _unseen(items: frozenset[str], earlier: list[frozenset[str]]) -> frozenset[str]:
    for seen in reversed(earlier):
        items -= seen
    return items
