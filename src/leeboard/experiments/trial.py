"""One trial: a policy played through the sweep's one runtime, with a tally of its own."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from leeboard.errors import LeeboardError
from leeboard.experiments.gold import is_correct
from leeboard.experiments.policies import play, team_for
from leeboard.experiments.spec import Question, SweepSpec, Trial
from leeboard.models.base import Model, Request, Usage
from leeboard.monitor.turns import Turn
from leeboard.protocols.consensus.result import RunResult
from leeboard.runtime.account import UNBILLED, Account
from leeboard.runtime.halts import CallFailed, Halt, OutOfBudget
from leeboard.runtime.ledger import Amount, Ledger, Limits, Quote
from leeboard.runtime.results import Result
from leeboard.runtime.runtime import Answered, Runtime

OWN_FAULTS = ("too_long", "rejected")
"""These count against a policy. The others are the server's, and leave the trial unfinished."""


class Block:
    """The trials of one question and seed, and the calls that they have asked for."""

    def __init__(self, door: Runtime, spec: SweepSpec, question: int, seed: int) -> None:
        self.door, self.spec, self.number, self.seed = door, spec, question, seed
        self.question: Question = spec.questions[question]
        self.calls: dict[str, asyncio.Future[Answered]] = {}

    async def trial(self, index: int, tokens: int | None) -> Trial:
        """Raises the `Halt` of a sweep that cannot pay for it, or of a server that is down."""
        cell = self.spec.cells[index]
        runtime = TrialRuntime(self, index, cell.trial_budget)
        team = team_for(cell, self.question, self.seed)
        try:
            result = await play(runtime, cell.policy, team, tokens)
        except LeeboardError:
            if runtime.calls or runtime.halt or not cell.trial_budget:
                raise
            result = RunResult(outcome="out_of_budget")  # Too small for the first round.
        if runtime.halt:
            raise runtime.halt
        if result.outcome == "failed":
            self.door.note(f"Some trials failed, and count as their last answer: {result.reason}")
        priced = all(self.door.account.price(seat.model) for seat in team.seats if not seat.fixed)
        return Trial(
            answer=result.answer,
            correct=is_correct(result.answer, self.question.gold, self.spec.within, team.answer),
            outcome=result.outcome,
            rounds=result.rounds,
            calls=runtime.calls,
            input_tokens=runtime.used.input,
            output_tokens=runtime.used.output,
            cost=float(runtime.account.ledger.spent.cost) if priced else None,
        )

    async def call(
        self, cell: int, step: str, model: Model, request: Request, speaker: str
    ) -> Answered:
        # Plans are not journaled, so the key names the request: replay cannot misplace a reply.
        sent = request if model.name.startswith("sim:") else replace(request, scene=None)
        asked = repr((step, model.name, sent, None if self.spec.share_calls else cell))
        digest = hashlib.blake2b(asked.encode(errors="replace"), digest_size=8).hexdigest()
        key = f"{self.number}/{self.seed}/{digest}"
        if key in self.calls:
            return await asyncio.shield(self.calls[key])
        self.calls[key] = asyncio.ensure_future(self.door.call(key, model, request, speaker))
        return await self.calls[key]


class _Purse(Account):
    """A trial's own spend, against its own limit if it has one. The sweep does the journaling."""

    def __init__(self, tokens: int | None) -> None:
        self.ledger = Ledger(Limits(tokens))


class TrialRuntime(Runtime):
    """What a policy sees. It never sees the sweep's budget, so it plays alike early and late."""

    def __init__(self, block: Block, cell: int, budget: int | None) -> None:
        self.account = _Purse(budget)
        self.functions: dict[str, Callable[..., Any]] = {}
        self.calls, self.used = 0, UNBILLED
        self.halt: Halt | None = None
        self._block, self._door, self._cell = block, block.door, cell
        self._journal = {}

    async def model(self, name: str, base_url: str | None = None) -> Model:
        return await self._door.model(name, base_url)

    async def call(self, key: str, model: Model, request: Request, speaker: str) -> Answered:
        ledger, used = self.account.ledger, UNBILLED
        hold = await ledger.reserve(self.quote(model, request))
        try:
            if self.halt:
                raise self.halt
            capped = replace(request, max_tokens=hold.cap)
            reply = await self._block.call(self._cell, key, model, capped, speaker)
            used = reply.charged
        except (OutOfBudget, CallFailed) as halt:
            if isinstance(halt, CallFailed) and halt.fault in OWN_FAULTS:
                raise
            self.halt = halt
            raise _Abandoned(str(halt)) from halt
        finally:
            ledger.settle(hold, used)
        self.calls += 1
        self.used = Usage(self.used.input + used.input, self.used.output + used.output)
        return reply

    def record(self, type: str, key: str, data: object) -> None:
        self._journal.setdefault((type, key), data)

    def record_turn(self, key: str, turn: Turn) -> None:
        pass

    def stand(self, result: Result) -> None:
        pass

    def note(self, text: str) -> None:
        self._door.note(text)

    def amount(self, model: Model, prompt: int, reply: int) -> Amount:
        return self._door.amount(model, prompt, reply)

    def quote(self, model: Model, request: Request) -> Quote:
        return self._door.quote(model, request)


class _Abandoned(Halt):
    """Unlike a `CallFailed`, this does not let a team go on without the agent."""

    outcome = "failed"
