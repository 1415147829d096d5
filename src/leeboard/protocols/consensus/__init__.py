"""A team revises its beliefs in rounds until it agrees (arXiv 2608.25099 and 2606.27409)."""

from leeboard.protocols.consensus.loop import settle
from leeboard.protocols.consensus.result import RunResult
from leeboard.protocols.consensus.spec import RunSpec
from leeboard.protocols.registry import Protocol

PROTOCOL = Protocol(RunSpec, RunResult, settle)
