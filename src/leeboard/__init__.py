"""Leeboard keeps teams of LLM agents on course.

The names in `__all__` are the public surface. Submodules are internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Names load on first use, so that the command starts fast.
_HOMES = {
    "LeeboardError": "errors",
}

__all__ = [
    "LeeboardError",
]

if TYPE_CHECKING:
    from leeboard.errors import LeeboardError
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'leeboard' has no attribute {name!r}")
        return getattr(import_module(f"leeboard.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
