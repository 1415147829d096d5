"""One role's conversation, which no other role sees."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from leeboard.models.base import Message, Model, Request
from leeboard.models.human import HumanModel
from leeboard.protocols.audit.spec import Role
from leeboard.protocols.prompts import render
from leeboard.runtime.halts import CallFailed, Halt
from leeboard.runtime.runtime import Runtime, together

T = TypeVar("T")

FINAL, DRIFT_CHECK = "final", "drift"
"""The occasions on which a question is asked anew."""
MODEL_TRIES = 3
USUAL_CONTEXT = 9000
"""Tokens used of a larger or unknown context. Models read short sections more closely."""


class Unusable(ValueError):
    """Why a reply cannot be used, in words for whoever wrote it."""


class TooLong(CallFailed):
    """The prompt does not fit. Ask about less."""


@dataclass(frozen=True, slots=True)
class Room:
    """How a context is shared out: characters of draft and of sources, and tokens of reply."""

    section: int
    sources: int
    reply: int

    def halved(self) -> "Room":
        return Room(self.section // 2, self.sources // 2, max(256, self.reply // 2))


@dataclass(slots=True)
class Seat:
    runtime: Runtime
    role: Role
    model: Model
    generation: int = 0
    """How often the role has been re-initialised. A new generation inherits no reply."""
    bill: dict[str, int] = field(default_factory=dict)

    @property
    def is_person(self) -> bool:
        return isinstance(self.model, HumanModel)

    @property
    def narrow(self) -> bool:
        if self.role.style == "auto":
            return self.role.model.startswith("local:")
        return self.role.style == "passages"

    @property
    def room(self) -> Room:
        context = self.role.context or min(self.model.context or USUAL_CONTEXT, USUAL_CONTEXT)
        return Room(context * 2 // 3, context * 4 // 3, min(context // 4, 4000))

    def hint(self, occasion: str) -> str:
        """A line for the person who carries this prompt."""
        if not self.is_person:
            return ""
        if occasion.startswith(DRIFT_CHECK):
            return "A routine check of this role, on a sample text. Paste it into the same chat."
        return "Paste this into a new chat." if self.generation or occasion == FINAL else ""

    async def ask(self, subject: object, request: Request, read: Callable[[str], T]) -> T | None:
        """What `read` makes of the reply, or None if a model gave nothing usable.

        `subject` is the question's content, without the prompt's wording. It is the call's key, so
        nothing is asked twice, and a later release never takes a reply for another question's.
        """
        key = f"{self.role.name}/{self.generation}/{digest(subject)}"
        first, tries = request, 0
        while self.is_person or tries < MODEL_TRIES:
            text, cut_off = await self._call(f"{key}/{tries}", request)
            tries += 1
            try:
                if cut_off and not self.narrow:
                    raise Unusable("it was cut off")
                if cut_off:
                    self.runtime.note(f"A reply of the {self.role.name} role ran into its cap.")
                return read(text)
            except Unusable as problem:
                request = self._again(first, request, str(problem), cut_off, tries)
        return None

    def _again(
        self, first: Request, last: Request, problem: str, cut_off: bool, tries: int
    ) -> Request:
        complaint = render("audit/prompts/again.jinja", problem=problem, person=self.is_person)
        if self.is_person:
            return replace(first, messages=(Message("user", complaint), *first.messages))
        if self.narrow:
            return replace(first, insist=True, temperature=0.7, seed=tries)
        # A reasoning model can spend a whole cap before it writes anything.
        cap = last.max_tokens * (2 if cut_off else 1)
        *earlier, question = first.messages
        asked = Message("user", f"{question.content}\n\n{complaint}")
        return replace(first, messages=(*earlier, asked), max_tokens=cap)

    async def _call(self, key: str, request: Request) -> tuple[str, bool]:
        if refusal := self.runtime.recall("too-long", key):
            raise TooLong("too_long", refusal)
        try:
            answered = await self.runtime.call(key, self.model, request, self.role.name)
        except CallFailed as failure:
            if failure.fault != "too_long":
                raise
            self.runtime.record("too-long", key, str(failure))
            raise TooLong("too_long", str(failure)) from failure
        self.bill[key] = answered.charged.total
        return answered.text, answered.cut_off


async def take_seat(runtime: Runtime, role: Role) -> Seat:
    return Seat(runtime, role, await runtime.model(role.model, role.base_url))


def digest(subject: object) -> str:
    return hashlib.blake2b(json.dumps(subject).encode(), digest_size=8).hexdigest()


def chat(system: str, question: str, examples: Sequence[Sequence[str]] = ()) -> tuple[Message, ...]:
    shown = (
        message
        for asked, answered in examples
        for message in (Message("user", asked), Message("assistant", answered))
    )
    return Message("system", system), *shown, Message("user", question)


async def gather(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Run at once, and halt only when every reply that was paid for has landed."""
    results = await together(calls)
    for result in results:
        if isinstance(result, Halt):
            raise result
    return [result for result in results if not isinstance(result, Halt)]
