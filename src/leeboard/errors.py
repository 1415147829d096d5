"""Errors that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager


class LeeboardError(Exception):
    """Bad input or a failure. The message names the cause and the fix."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports of an optional library, so that its absence gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LeeboardError(
            f"{purpose} needs the '{extra}' extra ({error.name} is not installed). "
            f'In Leeboard\'s folder, run: pip install ".[{extra}]"'
        ) from error
