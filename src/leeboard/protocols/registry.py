"""The kinds of run that a store can hold."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from leeboard.guards.result import GuardResult
from leeboard.runtime.results import Result
from leeboard.runtime.runtime import Runtime

HOMES = {
    "audit": "leeboard.protocols.audit",
    "run": "leeboard.protocols.consensus",
    "duet": "leeboard.protocols.duet",
    "sweep": "leeboard.experiments",
}
"""For each kind that can be resumed, the module that defines `PROTOCOL`."""


@dataclass(frozen=True)
class Protocol:
    spec: type[BaseModel]
    """All that a run was asked to do, files' contents included. New fields need defaults."""
    result: type[Result]
    """Every field needs a default, as a run may be stopped before its first reply."""
    drive: Callable[[Runtime, Any], Awaitable[Result]]


def can_resume(kind: str) -> bool:
    """A guarded program is started again instead."""
    return kind in HOMES


def find_protocol(kind: str) -> Protocol:
    protocol: Protocol = import_module(HOMES[kind]).PROTOCOL
    return protocol


def result_type(kind: str) -> type[Result]:
    """A kind from a later release still has what every result has."""
    if can_resume(kind):
        return find_protocol(kind).result
    return GuardResult if kind == "guard" else Result
