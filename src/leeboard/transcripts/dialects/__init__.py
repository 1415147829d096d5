"""The ways that one message is written. To add one, write its file and list it here."""

from collections.abc import Callable
from importlib import import_module

from leeboard.monitor.turns import Turn
from leeboard.transcripts.items import Json

_MODULES = (
    "langchain",
    "autogen",
    "responses",
    "sharegpt",
    "speaker",
    "chat",
    "interactions",
)
DIALECTS: list[Callable[[Json], Turn | None]] = [
    import_module(f"{__name__}.{name}").read for name in _MODULES
]
"""Each gives None for a record that is not its own. The first to give a turn wins."""
