"""From calls that each resend their history to the turns that were said, once each."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from leeboard.monitor.turns import ToolCall, ToolResult, Turn
from leeboard.transcripts.items import Call, ToolRun
from leeboard.transcripts.recent import remember

_LONGEST_LABEL = 80
_SHORTEST_QUOTE = 12
_MOST_PENDING = 1000


def new_turns(events: Iterable[Call | ToolRun]) -> Iterator[Turn]:
    """Every output is a turn, however like an earlier one. An input is one only the first time."""
    history, tools = _History(), _Tools()
    previous: Call | None = None
    for event in events:
        if isinstance(event, ToolRun):
            yield from tools.ran(event)
        elif not _is_echo(event, previous):
            previous = event
            yield from tools.with_results(history.unseen(event.inputs, tools))
            for index, turn in enumerate(event.outputs):
                history.spoke(turn, event.inputs)
                tools.asked(turn)
                yield replace(turn, tokens=None if index else event.tokens)
    yield from tools.with_results([])


def fingerprint(turn: Turn) -> int:
    """Without the role, because one agent's output is the next one's "user" message."""
    if turn.tool_calls:
        return hash(tuple((call.name, call.id or call.arguments) for call in turn.tool_calls))
    results = tuple(result.call_id or result.output for result in turn.tool_results)
    return hash((turn.text.strip(), results))


def _is_echo(call: Call, previous: Call | None) -> bool:
    """Two layers of instrumentation record one call twice, one span inside the other."""
    if previous is None or call.span.id is None:
        return False
    nested = call.span.parent == previous.span.id or previous.span.parent == call.span.id
    same = list(map(fingerprint, call.outputs)) == list(map(fingerprint, previous.outputs))
    return same and (nested or call.span.id == previous.span.id)


@dataclass(slots=True)
class _Known:
    times: int = 0
    position: int = 0
    prompt: int | None = None
    """For a model's output, the input that it answered."""


class _History:
    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}
        self._clock = 0
        self._outputs: deque[str] = deque(maxlen=8)

    def spoke(self, turn: Turn, inputs: Sequence[Turn]) -> None:
        self._add(fingerprint(turn)).prompt = fingerprint(inputs[-1]) if inputs else 0
        if text := turn.text.strip():
            self._outputs.append(text)

    def unseen(self, inputs: Sequence[Turn], tools: "_Tools") -> list[Turn]:
        """A message is new if the input has it more often than it has been said.

        That misses a repeat when old messages have been trimmed away, so what follows the caller's
        own last reply is also new unless it has been said since that reply.
        """
        prints = [fingerprint(turn) for turn in inputs]
        own = max((i for i, turn in enumerate(inputs) if _is_reply(turn)), default=len(inputs))
        reply = self._known.get(prints[own]) if own < len(inputs) else None
        since = reply.position if reply and reply.prompt is not None else 0
        has_prompt = own > 0 and inputs[own - 1].role != "system"
        times: Counter[int] = Counter()
        new = []
        for index, (turn, mark) in enumerate(zip(inputs, prints, strict=True)):
            times[mark] += 1
            known = self._known.get(mark)
            if known and times[mark] <= known.times:
                # A reminder added to the end of each prompt never enters the history.
                reminder = reply and reply.prompt == mark and times[mark] == 1 and has_prompt
                again = index > own and known.prompt is None and known.position < since
                awaited = index >= len(inputs) - 1 and own == len(inputs) and tools.awaits(turn)
                if not (awaited or (again and (turn.tool_results or not reminder))):
                    continue
            self._add(mark)
            if not self._quotes_an_output(turn) and not tools.is_retold_by(turn):
                new.append(turn)
        return new

    def _add(self, mark: int) -> _Known:
        known = self._known.get(mark) or _Known()
        self._clock += 1
        known.times, known.position = known.times + 1, self._clock
        remember(self._known, mark, known)
        return known

    def _quotes_an_output(self, turn: Turn) -> bool:
        """Frameworks resend a reply with its author's name in front, or in a frame of their own."""
        if turn.tool_results or turn.tool_calls:
            return False
        return any(_quotes(turn, output) for output in self._outputs)


def _quotes(turn: Turn, output: str) -> bool:
    before, found, after = turn.text.strip().rpartition(output)
    if not found or not (before or after):
        return False
    if _is_reply(turn) and len(output) >= _SHORTEST_QUOTE:
        return True
    return not after and len(before) <= _LONGEST_LABEL and before.rstrip().endswith((":", "]"))


def _is_reply(turn: Turn) -> bool:
    return turn.role == "agent"


class _Tools:
    """A tool's result may be in its own span, in the next call's input, or in both."""

    def __init__(self) -> None:
        self._pending: deque[ToolCall] = deque(maxlen=_MOST_PENDING)
        self._held: list[tuple[ToolCall, ToolRun]] = []
        self._answered: dict[str, None] = {}

    def asked(self, turn: Turn) -> None:
        self._pending.extend(turn.tool_calls)
        for call in turn.tool_calls:
            self._answered.pop(call.id or "", None)

    def awaits(self, turn: Turn) -> bool:
        return bool(turn.tool_results and (self._pending or self._held))

    def is_retold_by(self, turn: Turn) -> bool:
        """smolagents resends a tool call as a sentence about it."""
        retold = _is_reply(turn) and not turn.tool_calls and turn.text.startswith("Call")
        return retold and any(call.name in turn.text for call in self._pending)

    def ran(self, run: ToolRun) -> Iterator[Turn]:
        named = [call for call in self._pending if call.name == run.call.name]
        exact = (c for c in named if c.id == run.call.id or c.arguments in run.call.arguments)
        if asked := next(exact, named[0] if named else None):
            self._pending.remove(asked)
            self._held.append((asked, run))
        else:
            yield from self.with_results([])
            yield Turn("assistant", tool_calls=(run.call,))
            yield Turn(run.call.name, tool_results=(run.result,), role="tool")

    def with_results(self, turns: list[Turn]) -> Iterator[Turn]:
        """The turns, after the results of any tool runs that they do not report themselves."""
        held, self._held = self._held, []
        turns = [self._as_result(turn) for turn in turns]
        failed = {call.id for call, run in held if run.result.failed}
        if not any(turn.tool_results for turn in turns):
            for call, run in held:
                if call.id:
                    remember(self._answered, call.id, None)
                result = replace(run.result, call_id=call.id)
                yield Turn(call.name, tool_results=(result,), role="tool")
        for turn in turns:
            results = tuple(
                replace(result, failed=result.failed or result.call_id in failed)
                for result in turn.tool_results
                if result.call_id not in self._answered
            )
            if results:
                self._pending.clear()
            if results or not turn.tool_results:
                yield replace(turn, tool_results=results)

    @staticmethod
    def _as_result(turn: Turn) -> Turn:
        """ReAct agents get a tool's output as a message from the user."""
        if turn.role == "user" and turn.text.startswith("Observation:"):
            return Turn("tool", tool_results=(ToolResult(turn.text),), role="tool")
        return turn


class Threads:
    """Tells conversations apart in a log of calls that carry no conversation id."""

    def __init__(self) -> None:
        self.saw_history = False
        self._by_opening: dict[int, int] = {}
        self._by_output: dict[int, int] = {}
        self._grown: dict[int, None] = {}
        self._count = self._last = 0

    def of(self, event: Call | ToolRun) -> int:
        if isinstance(event, ToolRun):
            return self._last
        said = [fingerprint(turn) for turn in event.inputs if turn.role != "system"]
        self.saw_history = self.saw_history or any(map(_is_reply, event.inputs))
        opening = said[0] if said else 0
        thread = self._by_opening.get(opening)
        if len(said) == 1 and thread in self._grown:
            thread = None
        if thread is None:
            thread = next(filter(None, map(self._by_output.get, reversed(said))), None)
        if thread is None:
            thread = self._count = self._count + 1
        elif len(said) > 1:
            remember(self._grown, thread, None)
        remember(self._by_opening, opening, thread)
        for turn in event.outputs:
            remember(self._by_output, fingerprint(turn), thread)
        self._last = thread
        return thread
