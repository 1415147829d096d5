"""The kinds of run that a store can hold."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from leeboard.runtime.results import Result
from leeboard.runtime.runtime import Runtime

HOMES = {
    "audit": "protocols.audit",
    "run": "protocols.consensus",
    "duet": "protocols.duet",
    "sweep": "experiments",
}
"""For each kind, the module that defines `PROTOCOL`."""


@dataclass(frozen=True)
class Protocol:
    spec: type[BaseModel]
    """All that a run was asked to do, files' contents included. New fields need defaults."""
    result: type[Result]
    """Every field needs a default, as a run may be stopped before its first reply."""
    drive: Callable[[Runtime, Any], Awaitable[Result]]


def find_protocol(kind: str) -> Protocol | None:
    if kind not in HOMES:
        return None
    protocol: Protocol = import_module(f"leeboard.{HOMES[kind]}").PROTOCOL
    return protocol
