"""What the detectors may look at: a bounded window on what was said and done."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leeboard.monitor import cues, text
from leeboard.monitor.messages import Message
from leeboard.monitor.requests import Request
from leeboard.monitor.steps import Call, Step
from leeboard.monitor.turns import Embedder, FindingKind, ToolCall, ToolResult, Turn
from leeboard.monitor.written_calls import written_call

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

WINDOW = 32
NOVELTY_WINDOW = 16
MAX_OPEN_CALLS = 256
EMBEDDING_BURST = 48
EMBEDDING_RATE = 0.01
"""Texts a turn, after the burst. A long run of suspects must not slow the monitor to a crawl."""
PEOPLE = ("user", "human", "customer", "client")

_THINKING_TOOL = re.compile(r"think|reflect|reason|scratchpad|sequential_?thinking", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Signal:
    """A detector's claim that the conversation is stuck at the latest turn."""

    kind: FindingKind
    turns: Sequence[int]
    first_repeat: int
    """Waste is counted from this turn."""
    evidence: str
    advice: str


class History:
    """Sorts turns into talk (messages) and action (steps)."""

    def __init__(self, embedder: Embedder | None) -> None:
        self.embedder = embedder
        self.turns = 0
        self.tokens = 0
        self.latest = Turn("")
        self.task: Message | None = None
        self.request = Request()
        self.talk: list[Message] = []
        """The messages since an action last gave something new."""
        self.steps: list[Step] = []
        self.is_acting = False
        """Whether the latest steps still describe what is going on."""
        self.stale_steps = 0
        """How many steps in a row have been repeats."""
        self.longest: dict[str, int] = {}
        """The size of each recent speaker's longest message."""
        self._heard: deque[Message] = deque(maxlen=NOVELTY_WINDOW)
        self._open_calls: list[Call] = []
        self._totals: deque[int] = deque(maxlen=1024)
        self._is_billed = False
        self._embeddings_left = float(EMBEDDING_BURST)
        self._fixed_vectors: dict[tuple[str, ...], NDArray[np.float32]] = {}

    def add(self, turn: Turn) -> None:
        self._count(turn)
        self._embeddings_left = min(self._embeddings_left + EMBEDDING_RATE, EMBEDDING_BURST)
        previous, self.latest = self.latest, turn
        for call in turn.tool_calls:
            self._add_call(turn, call)
        for result in turn.tool_results:
            self._add_result(turn, result)
        if turn.role == "system":
            self.request = self.request.updated(turn.text, is_standing=True)
        elif turn.tool_results:
            return
        elif not turn.tool_calls and not self._add_unmarked_result(previous, turn):
            is_person = turn.speaker.lower() in PEOPLE
            self._add_message(turn.speaker, turn.text, is_from_person=is_person)
            if is_person or turn.role == "user" or self.task is self.talk[-1]:
                self.request = self.request.updated(turn.text)

    def tokens_before(self, turn: int) -> int:
        return self._totals[max(turn - self.turns, -len(self._totals))]

    @property
    def may_embed(self) -> bool:
        return self.embedder is not None and self._embeddings_left >= 1

    def vectors(self, messages: Sequence[Message]) -> list["NDArray[np.float32]"]:
        """Embeddings, each computed once. Empty without an embedder."""
        missing = [message for message in messages if message.vector is None]
        if missing and self.embedder is not None:
            self._embeddings_left -= len(missing)
            rows = self.embedder([text.ends(message.text, 400) for message in missing])
            for message, row in zip(missing, rows, strict=True):
                message.vector = row
        return [message.vector for message in messages if message.vector is not None]

    def fixed_vectors(self, texts: tuple[str, ...]) -> "NDArray[np.float32]":
        """Embeddings of a detector's own examples, computed once. It needs an embedder."""
        assert self.embedder is not None
        if texts not in self._fixed_vectors:
            self._fixed_vectors[texts] = self.embedder(texts)
        return self._fixed_vectors[texts]

    def _count(self, turn: Turn) -> None:
        self._totals.append(self.tokens)
        self.turns += 1
        if turn.tokens is not None:
            self._is_billed = self._is_billed or turn.tokens > 0
            self.tokens += turn.tokens
        elif not self._is_billed:  # otherwise it is in the prompt of the next billed turn
            size = len(turn.text) + sum(len(result.output) for result in turn.tool_results)
            size += sum(len(call.name) + len(call.arguments) for call in turn.tool_calls)
            self.tokens += size // 4 + 1

    def _add_message(self, speaker: str, said: str, **marks: bool) -> None:
        message = Message(self.turns - 1, speaker, said, list(self._heard), **marks)
        self._heard.append(message)
        self.talk = [*self.talk[1 - WINDOW :], message]
        self.task = self.task or message
        self.longest[speaker] = max(self.longest.pop(speaker, 0), message.size)
        if len(self.longest) > WINDOW:
            del self.longest[next(iter(self.longest))]
        self.is_acting = self.is_acting and message.novelty < 0.5

    def _add_call(self, turn: Turn, tool_call: ToolCall) -> None:
        call = Call(self.turns - 1, turn.speaker, tool_call)
        if any(old.key == call.key and old.turn < call.turn for old in self._open_calls):
            unanswered, self._open_calls = self._open_calls, []
            for old in unanswered:  # some logs hold no results
                if not _is_talk(old.name):
                    self._add_step(old, ToolResult(""))
        self._open_calls = [*self._open_calls[1 - MAX_OPEN_CALLS :], call]
        if _is_talk(call.name):
            said = f"{turn.text} {call.name.replace('_', ' ')} {call.arguments}"
            self._add_message(turn.speaker, said, handoff=not _THINKING_TOOL.fullmatch(call.name))
        elif not any(step.call.key == call.key for step in self.steps):
            self.is_acting = False
            self.talk = []

    def _add_result(self, turn: Turn, result: ToolResult) -> None:
        calls = self._open_calls
        named = [call for call in calls if call.id == result.call_id]
        call = next(iter(named or calls), None)
        if call is None:
            self._add_message(turn.speaker, result.output)
            return
        calls.remove(call)
        if not _is_talk(call.name):
            self._add_step(call, result)
        elif not _is_receipt(call.name, result.output):
            self._add_message(call.name, result.output)

    def _add_unmarked_result(self, previous: Turn, turn: Turn) -> bool:
        """Take a plain message as a result, if that is what it is."""
        if turn.role == "tool" and self._open_calls:
            self._add_result(turn, ToolResult(turn.text))
            return True
        command = written_call(previous, turn)
        if command is None or not self.talk or self.talk[-1].turn != self.turns - 2:
            return False
        if _is_talk(command.name):
            return _is_receipt(command.name, turn.text)
        self.talk.pop()
        self._add_step(Call(self.turns - 2, previous.speaker, command), ToolResult(turn.text))
        return True

    def _add_step(self, call: Call, result: ToolResult) -> None:
        step = Step(self.turns - 1, call, result, self.steps)
        is_repeat = step.is_stale and not self._was_news_since(self.steps[-1].turn, step)
        self.stale_steps = self.stale_steps + 1 if is_repeat else 0
        self.steps = [*self.steps[1 - WINDOW :], step]
        self.is_acting = True
        if not step.is_stale or call.waits or step.is_pending:
            self.talk = []

    def _was_news_since(self, turn: int, step: Step) -> bool:
        """Whether something was said that gives a reason to repeat the step."""
        for message in self.talk:
            if message.turn <= turn:
                continue
            if message.speaker != step.call.speaker:
                is_new = len(message.new_stems) >= (3 if step.failed else 1)
                if message.has_new_fact or (is_new and message.novelty >= 0.4):
                    return True
            elif not step.failed and len(message.new_stems) >= 10:
                return True
        return False


def _is_talk(name: str) -> bool:
    """Thinking and handing over change nothing in the world, so they are judged as messages."""
    return bool(_THINKING_TOOL.fullmatch(name)) or cues.has("handoff", name.lower())


def _is_receipt(name: str, output: str) -> bool:
    """Whether a result only confirms a thought or a hand-off, and carries no one's answer."""
    if _THINKING_TOOL.fullmatch(name):
        return True
    return len(output) < 100 and bool(
        re.search(r"transfer|hand|assistant|^\W*(ok)?$", output, re.I)
    )
