"""What a format finds in a log, and the conversations that these add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from leeboard.errors import LeeboardError
from leeboard.monitor.turns import ToolCall, ToolResult, Turn

Json: TypeAlias = dict[str, Any]


class NoConversationError(LeeboardError):
    """The file is sound, but it is not a log."""


class RecordError(LeeboardError):
    """A format knows the record for its own, but cannot read it. The file's name is added later."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """Read `turns` once, before asking for the next conversation; only then is `notes` whole."""

    source: str
    title: str | None
    """Which one this is, in a file that may hold several."""
    turns: Iterable[Turn]
    notes: list[str] = field(default_factory=list)
    beliefs: Sequence[Sequence[float]] | None = None
    """A belief series has this (a row a round, a column an agent) in place of turns."""


class Said(NamedTuple):
    """A message that stands alone, among the others of its conversation."""

    turn: Turn
    conversation: str | None = None
    uid: str | None = None
    """Set where the log may write one message twice."""
    reply: str | None = None
    """Set where the log writes one reply in several records."""


class Chat(NamedTuple):
    """A whole conversation."""

    turns: Sequence[Turn]
    name: str | None = None
    beliefs: Sequence[Sequence[float]] | None = None
    place: str = ""
    """Where it is in the file, such as `runs[3]`."""

    @property
    def title(self) -> str | None:
        if self.place and self.name and self.name != self.place:
            return f"{self.place} ({self.name})"
        return self.name or self.place or None


class Span(NamedTuple):
    """Where and when a call was made, as far as the log says."""

    trace: str | None = None
    session: str | None = None
    start: float = 0
    id: str | None = None
    parent: str | None = None


class Call(NamedTuple):
    """A call to a model. Its inputs usually resend what went before."""

    span: Span
    inputs: Sequence[Turn]
    outputs: Sequence[Turn]
    tokens: int | None = None


class ToolRun(NamedTuple):
    span: Span
    call: ToolCall
    result: ToolResult


class Remark(NamedTuple):
    """Something to tell the user about how the log was read."""

    text: str


Item: TypeAlias = Said | Chat | Call | ToolRun | Remark | LeeboardError
