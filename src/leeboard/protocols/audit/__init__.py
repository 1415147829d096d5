"""The three-role audit cycle. `cycle` is the algorithm, and `supervisor` holds its decisions."""

from leeboard.protocols.audit.job import drive
from leeboard.protocols.audit.results import AuditResult
from leeboard.protocols.audit.spec import AuditSpec
from leeboard.protocols.registry import Protocol

PROTOCOL = Protocol(AuditSpec, AuditResult, drive)
