"""The agents of a run, and one round among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leeboard.errors import LeeboardError
from leeboard.monitor.turns import Turn
from leeboard.protocols.consensus.answers import Answers, answers_for
from leeboard.protocols.consensus.records import Plan, Round, View
from leeboard.protocols.consensus.speaking import Speaker, Spoken
from leeboard.protocols.consensus.spec import RunSpec
from leeboard.runtime.halts import CallFailed, Halt
from leeboard.runtime.runtime import Runtime, together
from leeboard.theory.consensus import spread

SCALE_ROUNDS = 2
"""The first rounds set the scale of numbers. The second holds a verifier's first correction."""


@dataclass(frozen=True)
class Team:
    runtime: Runtime
    spec: RunSpec
    answers: Answers
    speakers: dict[str, Speaker]
    """The agents that have a say: all but the fixed ones."""

    @classmethod
    async def seat(cls, runtime: Runtime, spec: RunSpec) -> "Team":
        answers = answers_for(spec.answer, spec.options, spec.tolerance, runtime.note)
        speakers = {
            seat.name: Speaker(seat, await runtime.model(seat.model, seat.base_url), spec, answers)
            for seat in spec.seats
            if not seat.fixed
        }
        return cls(runtime, spec, answers, speakers)

    @property
    def has_private_notes(self) -> bool:
        return len({speaker.seat.notes for speaker in self.speakers.values()}) > 1

    async def play(self, plan: Plan, history: Sequence[Round]) -> tuple[Round | None, Halt | None]:
        """Call the plan's speakers at once. With a `Halt`, the round holds what did come back."""
        number = len(history) + 1
        before = history[-1].views if history else {}
        replies = await together(self._hear(name, number, plan, before) for name in plan.hears)
        named = list(zip(plan.hears, replies, strict=True))
        spoken = {name: reply for name, reply in named if isinstance(reply, Spoken)}
        failed = {name: str(reply) for name, reply in named if isinstance(reply, CallFailed)}
        pauses = [r for r in replies if isinstance(r, Halt) and not isinstance(r, CallFailed)]

        starts = {s.name: View(belief=s.start) for s in self.spec.seats if s.start is not None}
        fresh = starts | dict(before) if not history else dict(before)
        fresh |= {name: reply.view for name, reply in spoken.items()}
        # One failure costs an agent its turn, and a second in a row its seat.
        gone = failed.keys() & history[-1].failed.keys() if history else set()
        views = {s.name: fresh[s.name] for s in self.spec.seats if s.name in fresh.keys() - gone}

        halt = pauses[0] if pauses else self._too_few(plan, failed, views)
        if not views.keys() & self.speakers.keys():
            return None, halt
        if halt is None:
            for name, message in failed.items():
                fate = "missed a round" if name in views else "left the team"
                self.runtime.note(f"{name} {fate}: {message}")
        return self._record(plan, history, views, spoken, failed), halt

    def turns(self, played: Round) -> dict[str, Turn]:
        """A round's replies as the monitor reads them, by their keys in the journal."""
        return {
            f"{played.number}/{name}": Turn(
                name,
                f"{self.answers.show(view.belief)}: {view.reason}",
                tokens=sum(played.charged[name]),
            )
            for name, view in played.views.items()
            if name in played.charged
        }

    def voters(self, views: Mapping[str, View]) -> list[str]:
        return [name for name in views if name in self.speakers]

    async def _hear(self, name: str, number: int, plan: Plan, views: Mapping[str, View]) -> Spoken:
        try:
            return await self.speakers[name].speak(self.runtime, number, plan, views)
        except CallFailed as failure:
            if failure.fault == "setup" and not views:
                raise LeeboardError(str(failure)) from failure
            raise

    def _too_few(
        self, plan: Plan, failed: Mapping[str, str], views: Mapping[str, View]
    ) -> CallFailed | None:
        working = len(set(self.voters(views)) - failed.keys())
        if not failed or 2 * working >= len(self.speakers) + (len(self.speakers) == 2):
            return None
        share = f"{len(failed)} of {len(plan.hears)} agents"
        return CallFailed("rejected", f"{share} gave no answer: {next(iter(failed.values()))}")

    def _record(
        self,
        plan: Plan,
        history: Sequence[Round],
        views: dict[str, View],
        spoken: Mapping[str, Spoken],
        failed: dict[str, str],
    ) -> Round:
        voters = self.voters(views)
        beliefs = [views[name].belief for name in voters]
        earlier = [view.belief for each in history[:SCALE_ROUNDS] for view in each.views.values()]
        state = self.answers.assess(beliefs, earlier)
        agreed = state.agreed
        if not history and self.has_private_notes:
            # Agents may favour one option only because none has heard the others' evidence.
            agreed = agreed and state.disagreement <= state.tolerance
        moved = 0.0
        if history:
            both = self.answers.vectors(beliefs + [history[-1].views[n].belief for n in voters])
            moved = spread(both[: len(voters)] - both[len(voters) :])
        dissenters = {name for name, apart in zip(voters, state.dissent, strict=True) if apart}
        dissenters |= {
            name
            for name in views.keys() - voters
            if not self.answers.matches(state.answer, views[name].belief)
        }
        return Round(
            number=len(history) + 1,
            plan=plan,
            views=views,
            charged={name: (s.charged.input, s.charged.output) for name, s in spoken.items()},
            failed=failed,
            answer=state.answer,
            dissent=tuple(name for name in views if name in dissenters),
            agreed=agreed,
            disagreement=state.disagreement,
            tolerance=state.tolerance,
            moved=moved,
            tokens=self.runtime.account.ledger.spent.tokens,
        )
