"""How a guarded run stands, or how it ended."""

from pydantic import BaseModel, ConfigDict

from leeboard.monitor.turns import FindingKind
from leeboard.runtime.results import Result


class GuardFinding(BaseModel):
    """A finding as `check` gives it, and what the guard did. Turns count within a conversation."""

    model_config = ConfigDict(frozen=True)

    kind: FindingKind
    onset: int
    detected: int
    wasted_tokens: int
    evidence: str
    turns: tuple[int, ...] = ()
    advice: str = ""
    conversation: str
    action: str


class GuardResult(Result):
    """`outcome` is running, finished, out_of_budget, stopped (for a loop), refused or failed."""

    answer: str | None = None
    """The last reply that had text and was not cut short."""
    refused: int = 0
    """Calls that were not sent."""
    findings: tuple[GuardFinding, ...] = ()
    exit_status: int | None = None
    """The command's own. Below 0, it is the signal that ended it."""
