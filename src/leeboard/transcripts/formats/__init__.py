"""Records that are more than one message. To add a format, write its file and list it here."""

from collections.abc import Callable, Sequence
from importlib import import_module

from leeboard.transcripts.items import Item, Json

_MODULES = (
    "export",
    "claude_code",
    "atif",
    "inspect_ai",
    "mini_swe",
    "opentelemetry",
    "langfuse",
    "langsmith",
    "langgraph",
    "agentchat",
    "calls",
    "exchanges",
    "beliefs",
)
FORMATS: list[Callable[[Json], Sequence[Item] | None]] = [
    import_module(f"{__name__}.{name}").read for name in _MODULES
]
"""Each gives None for a record that is not its own, and no items for one that says nothing."""
