"""What is done: a call, its result, and whether the pair has been seen before."""

import json
import re
from collections.abc import Sequence
from functools import cached_property

from leeboard.monitor import cues, text
from leeboard.monitor.turns import ToolCall, ToolResult

# Arguments that describe or label a call and do not change what it does.
_INCIDENTAL_ARGUMENT = re.compile(
    r"(?:x.)?(?:(?:request|req|trace|correlation|call).?id|idempotency.?key|nonce|attempt\w*"
    r"|retry\w*|retries|try|timeout\w*|thoughts?|reasoning|explanation|justification)",
    re.IGNORECASE,
)
_WAIT_OR_COUNTER = re.compile(r"(sleep|[aA]ttempt|[rR]etry)[ (#=]{1,2}\d[\d.]*")
_TALLY = re.compile(r"\d (?:failed|failures|errors)\b|(?:failed|failures|errors)\"?[:=] ?\d")
_PAUSE_TOOL = re.compile(r"sleep|wait|pause", re.IGNORECASE)


class Call:
    def __init__(self, turn: int, speaker: str, call: ToolCall) -> None:
        self.turn = turn
        self.speaker = speaker
        self.name = call.name[:200]
        self.id = call.id
        self.is_pause = _PAUSE_TOOL.fullmatch(self.name) is not None
        arguments = "" if self.is_pause else _essential(call.arguments)
        self.key = hash((self.name, arguments))
        self.arguments = text.ends(arguments, 2000)

    @cached_property
    def words(self) -> list[str]:
        return text.split_words(text.fold(self.arguments))

    @cached_property
    def outline(self) -> str:
        """The arguments without their numbers."""
        return re.sub(r"-?\d[\d.]*", "0", self.arguments[:300])

    @cached_property
    def waits(self) -> bool:
        return cues.has("waiting", f"{self.name} {self.arguments[:80]}".lower())


def _essential(arguments: str) -> str:
    """The arguments in one spelling, without those that are incidental."""
    if len(arguments) > text.LONGEST:
        return arguments
    try:
        fields = json.loads(arguments)
        if isinstance(fields, dict):
            kept = {
                name: value
                for name, value in fields.items()
                if not _INCIDENTAL_ARGUMENT.fullmatch(name)
                and not (name == "description" and "command" in fields)
                and not (name in ("timestamp", "ts") and len(fields) > 2)
            }
            arguments = json.dumps(kept, sort_keys=True, ensure_ascii=False)
    except (ValueError, RecursionError):
        arguments = arguments.strip()
    return _WAIT_OR_COUNTER.sub(r"\1", arguments)


class Step:
    """A call and its result. `origin` is the serial number of the first step that was the same."""

    def __init__(
        self, turn: int, call: Call, result: ToolResult, earlier: Sequence["Step"]
    ) -> None:
        self.turn = turn
        self.call = call
        self.output = text.ends(result.output)
        self._middle = hash(result.output[text.LONGEST // 2 : -text.LONGEST // 2])
        self._marked_failed = result.failed
        self.serial: int = earlier[-1].serial + 1 if earlier else 0
        self.origin: int = self.serial
        self.is_stale = False
        rivals = [step for step in earlier if step.call.key == call.key]
        twin = next((step for step in reversed(rivals) if self.has_result_of(step)), None)
        if twin is None and rivals and self._only_counts_up(rivals):
            twin = rivals[-1]
        if twin is not None:
            self.origin, self.is_stale = twin.origin, True

    def has_result_of(self, other: "Step") -> bool:
        if self.call.is_pause or (self.output, self._middle) == (other.output, other._middle):
            return True
        similar_size = abs(len(self.output) - len(other.output)) <= 20 + len(self.output) // 10
        if not similar_size or (self._middle != other._middle and not self.failed):
            return False
        return self.quiet == other.quiet

    def _only_counts_up(self, rivals: Sequence["Step"]) -> bool:
        """Whether this is the last failure again with other numbers, none of them a new low.

        A count that falls ("9 errors", "5 errors") is progress. One that rises is a counter.
        """
        if not self.failed or self.is_pending or self._outline != rivals[-1]._outline:
            return False
        if _TALLY.search(self.quiet):
            return False  # a report on many items, some of which failed
        rows = [step._counts for step in rivals if step._outline == self._outline]
        columns = zip(self._counts, *rows, strict=False)
        return not any(now < min(before) for now, *before in columns if now < 1000)

    @cached_property
    def quiet(self) -> str:
        return text.quiet_output(text.fold(self.output))

    @cached_property
    def _outline(self) -> str:
        return text.DIGITS.sub("0", self.quiet)

    @cached_property
    def _counts(self) -> list[float]:
        return text.numbers(self.quiet)

    @cached_property
    def _ends(self) -> str:
        return text.fold(text.ends(self.output, 240))

    @cached_property
    def found_nothing(self) -> bool:
        return self.output.strip() in ("[]", "{}") or cues.has("absence", self._ends)

    @cached_property
    def failed(self) -> bool:
        if self._marked_failed:
            return True
        if self._ends.startswith(("<returncode>0", "exitcode: 0")):
            return False
        return cues.reports_failure(self._ends) or self.found_nothing

    @cached_property
    def is_pending(self) -> bool:
        """Whether the result says that some work is still under way."""
        return len(self.output) < 1000 and cues.has("pending", self._ends)
