"""What a run's view is given."""

from collections.abc import Callable
from dataclasses import dataclass

from leeboard.reports.dialogue import PAGE_BYTES
from leeboard.reports.page import Badge, Tone
from leeboard.runtime.results import Result
from leeboard.runtime.store import Store

_TONES: dict[str, Tone] = {
    "agreed": "good",
    "converged": "good",
    "finished": "good",
    "running": "busy",
    "failed": "bad",
    "stopped": "bad",
}


@dataclass(frozen=True, slots=True)
class Subject:
    store: Store
    title: str
    result: Result
    embeddings: bool = False
    room: int = PAGE_BYTES
    """For the text of its conversations."""
    keep: Callable[[int, str], bool] = lambda place, name: True
    """Which of its conversations to show, by their place and name."""
    address: str = ""
    """In the console, conversation n has a page of its own at `{address}/{n}`."""

    @property
    def anchor(self) -> str:
        """Starts its elements' ids, since a page may hold several runs."""
        return f"r{self.result.run}"

    @property
    def badge(self) -> Badge:
        badge = outcome_badge(self.result.outcome)
        # An agreed answer may be one that its verifier rejects.
        return Badge(badge.text, "warn") if badge.tone == "good" and not self.result.ok else badge


def outcome_badge(outcome: str) -> Badge:
    return Badge(outcome.replace("_", " "), _TONES.get(outcome, "warn"))
