"""A conversation read through the monitor, with what a page needs to show it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from leeboard.models.embedding import LazyEmbedder
from leeboard.monitor.monitor import Monitor
from leeboard.monitor.turns import Finding, Turn
from leeboard.wording import clip

LONGEST_TURN = 20_000
"""Characters of one turn that a report keeps."""


@dataclass(frozen=True, slots=True)
class Said:
    speaker: str
    text: str
    """With its tool calls and their results."""
    tokens: int
    is_system: bool


@dataclass(frozen=True, slots=True)
class Episode:
    """Turns `first` to `last` go round in circles."""

    kind: str
    first: int
    last: int


@dataclass(frozen=True, slots=True)
class Talk:
    name: str
    turns: Sequence[Said] = ()
    findings: Sequence[Finding] = ()
    episodes: Sequence[Episode] = ()
    notes: Sequence[str] = ()
    has_usage: bool = False
    """The log states its tokens. Otherwise they are estimated from the text."""
    asides: Mapping[int, str] = field(default_factory=dict)
    """What happened just before a turn, such as an intervention."""
    rewound: frozenset[int] = frozenset()
    """Turns that the speakers no longer heard."""
    beliefs: Sequence[Sequence[float]] | None = None
    """A belief series has this, a row a round, in place of turns."""

    @property
    def length(self) -> int:
        return len(self.turns if self.beliefs is None else self.beliefs)

    @property
    def main(self) -> Finding | None:
        return max(self.findings, key=lambda finding: finding.wasted_tokens, default=None)

    @property
    def wasted(self) -> int:
        return sum(finding.wasted_tokens for finding in self.findings)

    @property
    def marks(self) -> dict[int, str]:
        """The kind of episode that each repeating turn is in."""
        return {at: e.kind for e in self.episodes for at in range(e.first, e.last + 1)}


def read_talk(name: str, turns: Iterable[Turn], embeddings: bool) -> Talk:
    monitor = Monitor(LazyEmbedder() if embeddings else None)
    kept: list[Said] = []
    episodes: list[Episode] = []
    has_usage = False
    for index, turn in enumerate(turns):
        text = _whole_text(turn)
        if turn.tokens and not has_usage:
            # A bill includes its prompt, so the turns before and between bills cost nothing more.
            kept, has_usage = [replace(said, tokens=0) for said in kept], True
        tokens = (turn.tokens or 0) if has_usage else len(text) // 4 + 1
        kept.append(
            Said(turn.speaker[:80], clip(text, LONGEST_TURN), tokens, turn.role == "system")
        )
        if raised := monitor.feed(turn):
            episodes.append(Episode(raised[-1].kind, raised[-1].onset, index))
        elif monitor.stuck:
            episodes[-1] = Episode(episodes[-1].kind, episodes[-1].first, index)
    return Talk(name, kept, monitor.findings, episodes, monitor.notes, has_usage)


def _whole_text(turn: Turn) -> str:
    calls = [f"→ {call.name}({call.arguments})" for call in turn.tool_calls]
    results = [f"← {'(failed) ' * each.failed}{each.output}" for each in turn.tool_results]
    return "\n".join(filter(None, [turn.text.strip(), *calls, *results]))
