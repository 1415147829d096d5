"""The run itself: plan a round, play it, and ask whether another is worth its tokens."""

from collections.abc import Sequence

from leeboard.protocols.consensus.advising import advise
from leeboard.protocols.consensus.planning import Planner, first_plan
from leeboard.protocols.consensus.records import Plan, Round, Verdict
from leeboard.protocols.consensus.result import RunResult, summarise
from leeboard.protocols.consensus.spec import RunSpec
from leeboard.protocols.consensus.stopping import circling, stuck
from leeboard.protocols.consensus.team import Team
from leeboard.protocols.consensus.verifying import Verification
from leeboard.runtime.halts import Halt
from leeboard.runtime.runtime import Runtime


class Finished(Halt):
    """No further round is called for."""

    def __init__(self, outcome: str, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome

    @property
    def sentence(self) -> str:
        return str(self)


async def settle(runtime: Runtime, spec: RunSpec) -> RunResult:
    team = await Team.seat(runtime, spec)
    history: list[Round] = []
    unfinished: Round | None = None
    async with Verification(team, history) as verification:
        try:
            while True:
                key = str(len(history) + 1)
                if runtime.recall("plan", key) is None:
                    plan = await _plan(team, history, verification)
                    runtime.record("plan", key, plan.model_dump(mode="json"))
                plan = Plan.model_validate(runtime.recall("plan", key))
                verification.heard(plan.verdicts)

                if runtime.recall("round", key) is None:
                    runtime.stand(summarise(history).model_copy(update={"forecast": plan.forecast}))
                    unfinished, halt = await team.play(plan, history)
                    if halt or unfinished is None:
                        raise halt or AssertionError("a round with no beliefs is a halt")
                    runtime.record("round", key, unfinished.model_dump(mode="json"))
                    unfinished = None
                history.append(Round.model_validate(runtime.recall("round", key)))

                for turn_key, turn in team.turns(history[-1]).items():
                    runtime.record_turn(turn_key, turn)
        except Halt as halt:
            ending = {"outcome": halt.outcome, "reason": halt.sentence}
            result = summarise(history, unfinished).model_copy(update=ending)
        return await verification.conclude(result)


async def _plan(team: Team, history: Sequence[Round], verification: Verification) -> Plan:
    """The next round, or a `Halt` that says why there is none."""
    if not history:
        return first_plan(team)
    spec, last = team.spec, history[-1]
    at_limit = last.number >= spec.max_rounds
    if spec.early_stop or at_limit:
        ending = ("agreed", _agreement(last)) if last.agreed else None
        # Advice pulls a team apart on purpose, so under it only circling counts as stuck.
        if spec.early_stop and not any(each.plan.advice for each in history):
            ending = ending or stuck(team, history)
        # A team with nothing more to say may as well wait for the verdict on its answer.
        verdict = await verification.await_verdict() if ending else None
        if ending and not (verdict and verdict.ok is False):
            raise Finished(*ending)
        if spec.early_stop and circling(history, exact=spec.answer == "number"):
            raise Finished(*_impasse(last, verdict))
    if at_limit:
        state = "its verifier rejects the answer" if last.agreed else "the team still disagrees"
        raise Finished("max_rounds", f"The limit of {_rounds(last)} is reached and {state}.")
    verdicts = await verification.collect()
    advice = advise(team, history, verification.verdicts(verdicts))
    plan = Planner(team, history).plan(advice)
    return plan.model_copy(update={"verdicts": tuple(verdicts)})


def _agreement(last: Round) -> str:
    if last.disagreement > last.tolerance:
        return f"After {_rounds(last)} every agent puts the same option first."
    return (
        f"After {_rounds(last)} the disagreement is {last.disagreement:.3g}, "
        f"within the tolerance of {last.tolerance:.3g}."
    )


def _impasse(last: Round, verdict: Verdict | None) -> tuple[str, str]:
    if last.agreed or verdict:
        return "stalled", "The team keeps to an answer that its verifier rejects."
    return "split", "The team keeps to its different views, whatever its verifier says."


def _rounds(last: Round) -> str:
    return "1 round" if last.number == 1 else f"{last.number} rounds"
