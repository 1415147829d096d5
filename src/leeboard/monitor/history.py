"""What the detectors may look at: a bounded window on the past."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from leeboard.monitor.turns import Embedder, FindingKind, Turn


@dataclass(frozen=True, slots=True)
class Signal:
    """A detector's claim that the conversation is stuck at the latest turn."""

    kind: FindingKind
    turns: Sequence[int]
    first_repeat: int
    evidence: str
    advice: str


class History:
    def __init__(self, embedder: Embedder | None) -> None:
        self.turns = 0
        self.tokens = 0
        self.keys: deque[int] = deque(maxlen=64)
        self._totals: deque[int] = deque(maxlen=512)

    def add(self, turn: Turn) -> None:
        self._totals.append(self.tokens)
        self.tokens += len(turn.text) // 4 + 1 if turn.tokens is None else turn.tokens
        self.turns += 1
        calls = tuple((call.name, call.arguments) for call in turn.tool_calls)
        outputs = tuple(result.output for result in turn.tool_results)
        self.keys.append(hash((turn.text, calls, outputs)))

    def tokens_before(self, turn: int) -> int:
        return self._totals[max(turn - self.turns, -len(self._totals))]
