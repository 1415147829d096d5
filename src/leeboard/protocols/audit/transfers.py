"""Handing work from one role to the next: journaled always, and held for a person with --review."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from leeboard.monitor.turns import Turn
from leeboard.protocols.audit.case import Case
from leeboard.protocols.audit.objections import identity
from leeboard.protocols.audit.results import Objection
from leeboard.protocols.audit.reviewing import read_review
from leeboard.protocols.audit.revising import read_edits, read_prose
from leeboard.protocols.audit.seats import Seat, Unusable, digest

T = TypeVar("T")

SUPERVISOR = "supervisor"
_SHOWN = {"passage", "quote", "against", "evidence", "why"}


@dataclass(frozen=True, slots=True)
class Transfer:
    number: int
    seat: Seat
    to: str
    held: bool
    step: str = ""
    """Tells a role's several transfers in one pass apart."""

    def objections(self, raised: Sequence[Objection], case: Case) -> list[Objection]:
        """Those that go on. One that the person struck out goes on as overruled."""
        role = self.seat.role.name

        def read(text: str) -> list[Objection]:
            reading = read_review(text, role, case, case.passages, rates=False, strict=False)
            if reading.dropped:
                raise Unusable("an objection does not quote its passage and evidence word for word")
            kept = {identity(objection) for objection in reading.objections}
            struck = [each for each in raised if identity(each) not in kept]
            overruled = [each.model_copy(update={"state": "overruled"}) for each in struck]
            return [*reading.objections, *overruled]

        shown = [objection.model_dump(include=_SHOWN) for objection in raised]
        return self._hand_over(list(raised), {"objections": shown}, read)

    def edits(self, edits: Mapping[int, str], case: Case) -> dict[int, str]:
        """A person may edit any passage, objected to or not."""
        anywhere: Collection[int] = case.texts.keys()
        shown = [{"passage": n, "was": case.texts[n], "text": text} for n, text in edits.items()]
        return self._hand_over(
            dict(edits), {"edits": shown}, lambda text: read_edits(text, case.texts, anywhere)
        )

    def prose(self, text: str) -> str:
        return self._hand_over(text, text, read_prose)

    def _hand_over(self, value: T, shown: object, read: Callable[[str], T]) -> T:
        runtime, role = self.seat.runtime, self.seat.role
        text = shown if isinstance(shown, str) else json.dumps(shown, indent=2, ensure_ascii=False)
        key = f"{self.number}/{role.name}/{self.step}/{digest(shown)}"
        entry: dict[str, object] = {"pass": self.number, "from": role.name, "to": self.to}
        entry |= {"by": role.model, "approved_by": None, "edited": False}
        if self.held:
            value, edited, asked = self._held(key, text, value, read)
            entry |= {"approved_by": runtime.recall("answer", asked)["who"], "edited": bool(edited)}
            text = edited or text
        runtime.record("transfer", key, entry)
        runtime.record_turn(key, Turn(role.name, text))
        return value

    def _held(
        self, key: str, text: str, value: T, read: Callable[[str], T]
    ) -> tuple[T, str | None, str]:
        """The value as the person left it, their text if they edited it, and their answer's key."""
        runtime = self.seat.runtime
        header = f"[Pass {self.number}, from {self.seat.role.name} to {self.to}.]"
        attempt = 0
        while True:
            asked = f"review/{key}/{attempt}"
            answer = runtime.ask(asked, SUPERVISOR, f"{header}\n\n{text}", "review")
            first, _, rest = answer.strip().partition("\n")
            edited = (rest if first.startswith("[Pass ") else answer).strip()
            if edited == text.strip():
                return value, None, asked
            try:
                return read(edited), edited, asked
            except Unusable as problem:
                header = f"[Pass {self.number}. Your edit was kept, but cannot be used: {problem}.]"
            attempt += 1
