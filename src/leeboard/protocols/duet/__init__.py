"""Two models take turns from a seed sentence, with the monitor watching (arXiv 2512.06256)."""

from leeboard.protocols.duet.loop import play
from leeboard.protocols.duet.result import DuetResult
from leeboard.protocols.duet.spec import DuetSpec
from leeboard.protocols.registry import Protocol

PROTOCOL = Protocol(DuetSpec, DuetResult, play)
