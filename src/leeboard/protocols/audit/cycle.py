"""The cycle: semantic → analytical → audit, until the supervisor ends it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from leeboard.protocols.audit import drift, supervisor
from leeboard.protocols.audit.case import Case, Reading
from leeboard.protocols.audit.narrow import review_passages, rewrite_passages
from leeboard.protocols.audit.objections import identity, merged, track
from leeboard.protocols.audit.passages import Draft
from leeboard.protocols.audit.results import Objection, Pass
from leeboard.protocols.audit.retrieval import Library
from leeboard.protocols.audit.reviewing import review_sections
from leeboard.protocols.audit.revising import rewrite_sections, write
from leeboard.protocols.audit.rules import breaches
from leeboard.protocols.audit.seats import DRIFT_CHECK, FINAL, Seat
from leeboard.protocols.audit.spec import TS_RATER, AuditSpec
from leeboard.protocols.audit.transfers import Transfer
from leeboard.runtime.runtime import Runtime


@dataclass(frozen=True, slots=True)
class _Revision:
    draft: Draft
    rewritten: tuple[int, ...] = ()
    tried: frozenset[int] = frozenset()
    unread: bool = False


@dataclass
class Cycle:
    runtime: Runtime
    spec: AuditSpec
    writer: Seat
    reviewers: Sequence[Seat]
    library: Library
    first: Draft
    constraints: tuple[str, ...]
    trial: int | None = None
    """Set on a seeded copy, which is journaled apart and never held for review."""
    history: list[Pass] = field(default_factory=list)

    async def run(self, after_pass: Callable[[], object] = lambda: None) -> tuple[str, str]:
        """The outcome and its reason. The passes are left in `history`."""
        kind, prefix = ("pass", "") if self.trial is None else ("trial-pass", f"{self.trial}/")
        while True:
            key = f"{prefix}{len(self.history) + 1}"
            if (recalled := self.runtime.recall(kind, key)) is None:
                last = self.history[-1] if self.history else None
                if last and (ending := self._ending(last)):
                    return ending
                recalled = (await self._pass()).model_dump(mode="json")
                self.runtime.record(kind, key, recalled)
            self.history.append(Pass.model_validate(recalled))
            after_pass()

    @property
    def best(self) -> Pass:
        return supervisor.best(self.history, self.spec, self.constraints)

    @property
    def steps(self) -> list[float]:
        """How far each pass moved the draft. With no objection left to meet, the next would not."""
        steps = [each.step for each in self.history if each.step is not None]
        ending = self._ending(self.history[-1])
        return [*steps, 0.0] if ending and ending[0] == "converged" else steps

    async def _pass(self) -> Pass:
        restarted = await self._restart_drifted()
        revision = await self._revise() if self.history else _Revision(self.first)
        case = self._case(revision.draft, supervisor.tightening(self.history, self.spec))
        readings = [(seat.role.name, await self._review(seat, case)) for seat in self.reviewers]
        done = self._sum_up(case, revision, readings, restarted)
        if self.history and supervisor.compliant(done, self.spec):
            # The final verification: a reading with no memory of the run, as the first one was.
            for seat in self.reviewers:
                readings.append((seat.role.name, await self._review(seat, case, final=True)))
            done = self._sum_up(case, revision, readings, restarted)
        return done

    def _sum_up(
        self,
        case: Case,
        revision: _Revision,
        readings: Sequence[tuple[str, Reading]],
        restarted: tuple[str, ...],
    ) -> Pass:
        history, whole = self.history, Reading.of([reading for _, reading in readings])
        unread = {role for role, reading in readings if reading.unread}
        if revision.unread:
            unread.add(self.writer.role.name)
        raised = [*(each for _, each in breaches(case.draft, case.constraints)), *whole.objections]
        moved = supervisor.distance(history[-1].draft, case.draft) if history else None
        return Pass(
            number=len(history) + 1,
            draft=case.draft,
            objections=track(
                history, case, raised, tried=revision.tried, unread=unread, restarted=restarted
            ),
            step=None if moved is None else moved / max(1, len(self.first.text.split())),
            rewritten=revision.rewritten,
            dropped=whole.dropped,
            tightening=len(case.constraints) - len(self.constraints),
            reinitialised=restarted,
            unread=tuple(sorted(unread)),
            strayed=tuple(sorted({role for role, each in readings if drift.strayed(each)})),
        ).model_copy(update=whole.scores)

    async def _revise(self) -> _Revision:
        last = self.history[-1]
        case = self._case(last.draft, last.tightening)
        orders = supervisor.orders(self.history, case)
        edits: dict[int, str] | None = {}
        if orders.jobs:
            rewrite = rewrite_passages if self.writer.narrow else rewrite_sections
            edits = await rewrite(self.writer, case, orders.jobs)
        unread, edits = edits is None, edits or {}
        if orders.jobs and (transfer := self._transfer(self.writer)):
            edits = transfer.edits(edits, case)
        draft = case.draft.edited(orders.undo | edits)
        if not draft.standing:
            draft, edits = case.draft, {}  # Deleting everything meets no objection.
        for title in orders.sections:
            if body := await write(self.writer, replace(case, draft=draft), title=title):
                transfer = self._transfer(self.writer, title)
                draft = draft.with_section(title, transfer.prose(body) if transfer else body)
        return _Revision(draft, tuple(edits), frozenset() if unread else orders.tried, unread)

    async def _review(self, seat: Seat, case: Case, final: bool = False) -> Reading:
        rates = seat.role.name == TS_RATER
        if seat.narrow:
            if final:
                return Reading()  # It has no memory to lose, and would say the same again.
            reading = await review_passages(seat, case, rates=rates)
        else:
            memory = () if final else self._memory(seat)
            occasion = FINAL if final else ""
            reading = await review_sections(
                seat, case, rates=rates, memory=memory, occasion=occasion
            )
        known = self.history[-1].objections if self.history else ()
        overruled = {identity(each) for each in known if each.state == "overruled"}
        raised = [each for each in merged(reading.objections) if identity(each) not in overruled]
        if transfer := self._transfer(seat, FINAL if final else ""):
            raised = transfer.objections(raised, case)
        return replace(reading, objections=tuple(raised))

    async def _restart_drifted(self) -> tuple[str, ...]:
        """Check for drift if it is time, and give each drifted role a new conversation."""
        history, every = self.history, self.spec.drift_every
        due = bool(every and history) and len(history) % every == 0
        suspects = (*history[-1].unread, *history[-1].strayed) if history else ()
        restarted = []
        for seat in (self.writer, *self.reviewers):
            name = seat.role.name
            seat.generation = supervisor.restarts(history, name)
            if seat.generation >= supervisor.MOST_RESTARTS:
                continue
            if name in suspects or (due and not await self._holds(seat)):
                seat.generation += 1
                restarted.append(name)
        return tuple(restarted)

    async def _holds(self, seat: Seat) -> bool:
        occasion = f"{DRIFT_CHECK} {self.trial} {len(self.history)}"
        if seat.narrow:
            return True  # Each narrow question is a new conversation, so none can drift.
        if seat is self.writer:
            return await drift.writer_holds(seat, occasion)
        return await drift.reviewer_holds(seat, self._memory(seat), occasion)

    def _memory(self, seat: Seat) -> list[Objection]:
        """The role's own objections since it was last re-initialised."""
        name = seat.role.name
        if not self.history or seat.generation > supervisor.restarts(self.history, name):
            return []
        since = max((each.number for each in self.history if name in each.reinitialised), default=0)
        own = (each for each in self.history[-1].objections if each.role == name)
        return [each for each in own if each.raised >= since and each.state != "overruled"]

    def _transfer(self, seat: Seat, step: str = "") -> Transfer | None:
        if self.trial is not None:
            return None
        names = [each.role.name for each in (self.writer, *self.reviewers, self.writer)]
        to = names[names.index(seat.role.name) + 1]
        return Transfer(len(self.history) + 1, seat, to, self.spec.review, step)

    def _case(self, draft: Draft, tightening: int) -> Case:
        constraints = self.constraints + supervisor.TIGHTER[:tightening]
        return Case(draft, self.library, constraints, self.first.texts)

    def _ending(self, last: Pass) -> tuple[str, str] | None:
        return supervisor.ending(self.history, self._case(last.draft, last.tightening), self.spec)
