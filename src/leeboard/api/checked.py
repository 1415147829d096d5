"""What `check` says about one conversation, and how it finds out."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from leeboard.errors import LeeboardError
from leeboard.monitor.monitor import Monitor
from leeboard.monitor.turns import Embedder, Finding, Turn
from leeboard.transcripts import Conversation

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from leeboard.theory.identification import Fit

_QUOTE_WIDTH = 200
_QUOTES_A_FINDING = 6
_RECENT_TURNS = 400


@dataclass(frozen=True, slots=True)
class Quote:
    """The start of a turn that a finding points to."""

    turn: int
    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class Checked:
    """One conversation's result. For a belief series, `turns` counts rounds."""

    source: str
    title: str | None
    turns: int
    verdict: str
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    quotes: tuple[Quote, ...] = ()
    has_usage: bool = False
    """The log states its tokens. Otherwise waste is estimated from the text."""
    is_series: bool = False
    fit: "Fit | None" = None

    @property
    def wasted_tokens(self) -> int:
        return sum(finding.wasted_tokens for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        line: dict[str, Any] = {
            "source": self.source,
            "conversation": self.title,
            "turns": self.turns,
            "verdict": self.verdict,
            "findings": [_fields(finding, *_FINDING) for finding in self.findings],
            "notes": list(self.notes),
        }
        if self.fit:
            line["fit"] = _fields(self.fit, "delay", "dose", "ceiling", "r2", "good")
        return line


_FINDING = ("kind", "onset", "detected", "wasted_tokens", "evidence", "turns", "advice")


def _fields(value: object, *names: str) -> dict[str, Any]:
    fields = {name: getattr(value, name) for name in names}
    return {name: list(v) if isinstance(v, tuple) else v for name, v in fields.items()}


def check_conversation(
    conversation: Conversation, *, truth: float | None = None, embeddings: bool = True
) -> Checked:
    if conversation.beliefs is not None:
        return _check_series(conversation, truth)
    embedder = _LazyEmbedder()
    monitor = Monitor(embedder=embedder if embeddings else None)
    recent: deque[tuple[str, str]] = deque(maxlen=_RECENT_TURNS)
    quotes: dict[int, Quote] = {}
    has_usage = False
    for index, turn in enumerate(conversation.turns):
        recent.append((turn.speaker[:_QUOTE_WIDTH], _excerpt(turn)))
        has_usage = has_usage or bool(turn.tokens)
        if monitor.feed(turn):
            # The monitor keeps a bounded number of findings, and only theirs are worth quoting.
            quotes = {
                at: quotes.get(at) or Quote(at, *recent[at - index - 1])
                for finding in monitor.findings
                for at in finding.turns[:_QUOTES_A_FINDING]
                if at in quotes or 0 <= index - at < len(recent)
            }
    notes = [*conversation.notes, *monitor.notes, *embedder.notes]
    if truth is not None:
        notes.append("No fit: --truth applies to belief series, and this is a conversation.")
    return Checked(
        conversation.source,
        conversation.title,
        monitor.turns,
        monitor.verdict,
        tuple(monitor.findings),
        tuple(notes),
        tuple(quotes.values()),
        has_usage,
    )


def _excerpt(turn: Turn) -> str:
    if not turn.tool_calls and not turn.tool_results:
        return turn.text[:_QUOTE_WIDTH]
    calls = [f"{call.name}({call.arguments[:_QUOTE_WIDTH]})" for call in turn.tool_calls[:3]]
    results = [f"-> {result.output[:_QUOTE_WIDTH]}" for result in turn.tool_results[:3]]
    return " ".join([*calls, *results, turn.text[:_QUOTE_WIDTH]])[:_QUOTE_WIDTH].rstrip()


class _LazyEmbedder:
    """Loads the model when the monitor first asks, which for most healthy logs is never."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def __call__(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        import numpy as np

        embedder = _embedder()
        if not isinstance(embedder, str):
            return embedder(texts)
        self.notes = [f"Checked by words alone, with no embedding model. {embedder}"]
        # No text is like any other in meaning, which leaves their words to decide.
        return np.zeros((len(texts), 1), np.float32)


@cache
def _embedder() -> Embedder | str:
    """The model, or why it cannot be had: a failed download is not tried for every log."""
    from leeboard.models.embedding import load_embedder

    try:
        return load_embedder()
    except LeeboardError as error:
        return str(error)


def _check_series(conversation: Conversation, truth: float | None) -> Checked:
    import numpy as np

    from leeboard.monitor.series import check_series

    beliefs = np.asarray(conversation.beliefs, dtype=np.float64)
    findings = check_series(beliefs)
    notes, fit = list(conversation.notes), None
    if truth is not None:
        from leeboard.theory.identification import MIN_ROUNDS, identify

        fit = identify(beliefs - truth)
        if fit is None:
            notes.append(f"No fit: it takes at least {MIN_ROUNDS} rounds of beliefs that move.")
        elif not fit.good:
            notes.append(
                f"The fit is poor (r2 = {fit.r2:.2f}): no one delay explains these moves, "
                "so do not rely on its delay or dose."
            )
    return Checked(
        conversation.source,
        conversation.title,
        len(beliefs),
        findings[0].kind if findings else "healthy",
        tuple(findings),
        tuple(notes),
        is_series=True,
        fit=fit,
    )
