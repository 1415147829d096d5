"""Records that are more than one message. To add a format, write its file and list it here."""

from collections.abc import Callable, Sequence

from leeboard.transcripts.formats import (
    agentchat,
    atif,
    beliefs,
    calls,
    claude_code,
    exchanges,
    inspect_ai,
    langfuse,
    langgraph,
    langsmith,
    mini_swe,
    opentelemetry,
)
from leeboard.transcripts.items import Item, Json

FORMATS: tuple[Callable[[Json], Sequence[Item] | None], ...] = (
    claude_code.read,
    atif.read,
    inspect_ai.read,
    mini_swe.read,
    opentelemetry.read,
    langfuse.read,
    langsmith.read,
    langgraph.read,
    agentchat.read,
    calls.read,
    exchanges.read,
    beliefs.read,
)
"""Each gives None for a record that is not its own, and no items for one that says nothing."""
