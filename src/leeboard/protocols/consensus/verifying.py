"""Running the verifier beside the rounds, and measuring how late each verdict is."""

import asyncio
from collections.abc import Sequence
from typing import Self

from leeboard.models.registry import missing_function
from leeboard.protocols.consensus.records import Round, Verdict
from leeboard.protocols.consensus.result import RunResult
from leeboard.protocols.consensus.team import Team
from leeboard.protocols.consensus.verifiers import check
from leeboard.runtime.halts import Halt, Waiting

GRACE = 0.02
"""Seconds that a round waits for a new check, so that an instant verifier is never late."""
MOST_FAULTS = 2
"""After this many failures in a row the verifier is left alone."""
_STATES = {True: "accepted", False: "rejected", None: "unverified"}


class Verification:
    """One check runs at a time, on the team's latest answer. With no verifier it does nothing."""

    def __init__(self, team: Team, history: Sequence[Round]) -> None:
        self._team, self._history, self._spec = team, history, team.spec.verifier
        self._heard: list[Verdict] = []
        self._arrived: list[Verdict] = []
        self._running: asyncio.Task[Verdict] | None = None

    async def __aenter__(self) -> Self:
        runtime = self._team.runtime
        if self._spec and self._spec.model:
            await runtime.model(self._spec.model)
        if self._spec and self._spec.function and self._spec.function not in runtime.functions:
            raise missing_function(self._spec.function)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.gather(self._running, return_exceptions=True)

    def heard(self, verdicts: Sequence[Verdict]) -> None:
        """Take the verdicts of a journaled plan as delivered."""
        self._heard += verdicts
        self._arrived.clear()

    def verdicts(self, new: Sequence[Verdict]) -> list[Verdict]:
        """Those that the team has had, and `new`, less the failures."""
        return [verdict for verdict in (*self._heard, *new) if verdict.ok is not None]

    async def collect(self) -> list[Verdict]:
        """The verdicts for the next round, which waits only for a delay that the user fixed."""
        if self._spec is None or self._is_broken():
            return self._dated(self._arrived)
        if self._spec.delay is not None:
            # As in the paper, the team is taken to have held its first answer for ever.
            due = self._history[max(0, len(self._history) - 1 - self._spec.delay)]
            verdict = await check(self._team, self._spec, due)
            return [verdict.model_copy(update={"delay": self._spec.delay})]
        await self._land(patience=0)
        is_person = (self._spec.model or "").startswith("human:")
        if not (self._running or is_person or self._on(self._history[-1])):
            self._running = asyncio.create_task(check(self._team, self._spec, self._history[-1]))
            await self._land(patience=GRACE)
        return self._dated(self._arrived)

    async def await_verdict(self, played: Round | None = None) -> Verdict | None:
        """The verdict on the latest answer, however long it takes. None without a verifier."""
        played = played or self._history[-1]
        await self._land(patience=None)
        if self._spec and not self._on(played) and not self._is_broken():
            self._arrived.append(await check(self._team, self._spec, played))
        return self._on(played)

    async def conclude(self, result: RunResult) -> RunResult:
        """Say whether the answer that is handed over was verified."""
        if self._spec is None:
            return result
        verdict, why = None, "the run stopped before it was checked"
        if self._history and result.outcome not in ("waiting", "failed"):
            final = self._history[-1].model_copy(update={"answer": result.answer})
            try:
                verdict = await self.await_verdict(final)
            except Waiting as waiting:
                result = result.model_copy(
                    update={"outcome": "waiting", "reason": waiting.sentence}
                )
            except Halt as halt:
                why = str(halt)
        everything = (*self._heard, *self._dated(self._arrived))
        for fault in (each for each in everything if each.ok is None):
            why = f"the verifier failed: {fault.reason}"
            self._team.runtime.note(f"The verifier failed: {fault.reason}.")
        state = _STATES[verdict.ok if verdict else None]
        reason = result.reason
        if state == "unverified" and result.answer is not None and result.outcome != "waiting":
            reason = f"{reason.rstrip('.')}; the answer is unverified, as {why}."
        elif state == "accepted":
            reason = f"{reason.rstrip('.')}; the verifier accepts the answer."
        update = {"verification": state, "verdicts": everything, "reason": reason}
        return result.model_copy(update=update)

    async def _land(self, patience: float | None) -> None:
        if self._running is None:
            return
        await asyncio.wait([self._running], timeout=patience)
        if self._running.done():
            done, self._running = self._running, None
            self._arrived.append(done.result())

    def _on(self, played: Round) -> Verdict | None:
        known = (*self._heard, *self._arrived)
        return next((each for each in reversed(known) if each.answer == played.answer), None)

    def _is_broken(self) -> bool:
        latest = [*self._heard, *self._arrived][-MOST_FAULTS:]
        return len(latest) == MOST_FAULTS and all(each.ok is None for each in latest)

    def _dated(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        return [v.model_copy(update={"delay": len(self._history) - v.round}) for v in verdicts]
