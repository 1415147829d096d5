"""Choosing who hears whom next, from the measured rates and prices."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from leeboard.errors import LeeboardError
from leeboard.protocols.consensus.records import Advice, Forecast, Plan, Round
from leeboard.protocols.consensus.tariff import TYPICAL_REPLY, Tariff, likely_prompt
from leeboard.protocols.consensus.team import Team
from leeboard.runtime.halts import OutOfBudget
from leeboard.runtime.ledger import NOTHING, Amount
from leeboard.theory import consensus as theory
from leeboard.theory.forecast import Outlook, Path, Step, fit_efficiency, forecast, next_step
from leeboard.theory.graph import Floats

THRESHOLD = 4.0
"""The switching rule's threshold in tolerances, as in the paper's live runs."""
NO_NEWS = 0.25
"""Under `auto`, an agent is not called to hear peers that are within this many tolerances."""
HORIZON = 50


def first_plan(team: Team) -> Plan:
    """Each agent answers alone. A budget that cannot cover that is refused before any call."""
    hears: dict[str, dict[str, float]] = {
        name: {} for name, speaker in team.speakers.items() if speaker.seat.start is None
    }
    facts_first = team.spec.answer == "choice" and team.has_private_notes
    plan = Plan(graph="alone", hears=hears, facts_first=facts_first)
    runtime, needed = team.runtime, NOTHING
    for name in hears:
        speaker = team.speakers[name]
        request = speaker.request(plan, {})
        reply = min(TYPICAL_REPLY, request.max_tokens)
        likely = runtime.amount(speaker.model, likely_prompt(team, name, request), reply)
        # Calls can wait for each other, so only one has to fit at its worst case.
        last = needed + runtime.least_amount(speaker.model, request)
        needed += likely
    if hears and not runtime.can_pay(last):
        money = runtime.account.ledger.limits.cost is not None
        size = f"about {last.tokens:,} tokens" + (f" (${last.cost:.6f})" if money else "")
        raise LeeboardError(
            f"The budget is too small for one round: {len(hears)} agents need {size} to answer "
            f"once. Raise {'--max-cost or ' if money else ''}--budget, or use fewer agents."
        )
    return plan


def _next_side(last: Round, voters: Sequence[str]) -> tuple[str, list[str]]:
    """Dissenters hear the team. If they hold out, their case is put to the likeliest convert.

    Only if that one comes over is it put to the rest of the majority.
    """
    majority = [name for name in voters if name not in last.dissent]
    if last.plan.graph == "dissenters":
        return "waverer", sorted(majority, key=lambda n: last.views[n].belief[last.answer])[:1]
    if last.plan.graph == "waverer" and last.plan.hears.keys() & last.dissent:
        return "majority", majority
    return "dissenters", [name for name in voters if name in last.dissent]


class Planner:
    """The view from the end of one round."""

    def __init__(self, team: Team, history: Sequence[Round]) -> None:
        self._team, self._history, self._last = team, history, history[-1]
        self._names = list(self._last.views)
        self._beliefs = team.answers.vectors([view.belief for view in self._last.views.values()])
        self._tariff = Tariff(team, history)
        self._facts_first = len(history) == 1 and self._last.plan.facts_first
        self._amounts: dict[tuple[int, ...], Amount] = {}
        self._in_money = team.runtime.account.ledger.limits.cost is not None
        rates = (
            (now.plan.graph, now.plan.expected_share, now.disagreement / then.disagreement)
            for then, now in pairwise(history)
            if then.disagreement > 0 and not now.plan.advice
        )
        self._outlook = Outlook(
            tolerance=self._last.tolerance,
            threshold=team.spec.threshold or THRESHOLD * self._last.tolerance,
            price=self._price,
            rounds=min(HORIZON, team.spec.max_rounds - len(history)),
            efficiency=fit_efficiency(rates),
            graph=self._user_graph(),
        )

    def plan(self, advice: Mapping[str, Advice]) -> Plan:
        """The next round, or `OutOfBudget` where what is left cannot pay for any."""
        topology = self._team.spec.topology
        path = forecast(topology, self._beliefs, self._outlook)
        has_fixed = any(seat.fixed for seat in self._team.spec.seats)
        needs = []
        for step in self._candidates(path):
            hears = self._hears(step.mixing, advice)
            needs.append(sum((self._tariff.call(n, len(p)) for n, p in hears.items()), NOTHING))
            if self._team.runtime.can_pay(needs[-1]):
                mixed, now = step.mixing @ self._beliefs, theory.disagreement(self._beliefs)
                return Plan(
                    graph=step.graph,
                    hears=hears,
                    facts_first=self._facts_first,
                    advice=dict(advice),
                    expected_share=theory.disagreement(mixed) / now if now else 1.0,
                    expected_move=theory.spread(mixed - self._beliefs),
                    # A forecast takes every agent to move, which fixed ones do not.
                    forecast=None if has_fixed else self._summary(path),
                )
        least = min(needs, key=self._measure)
        raise OutOfBudget(self._team.runtime.account.ledger.shortfall(least, "another round"))

    def _candidates(self, path: Path) -> list[Step]:
        """In order of preference."""
        topology, last = self._team.spec.topology, self._last
        if topology != "auto":
            return [*path.steps[:1]] or [next_step(topology, self._beliefs, self._outlook)]
        everyone = next_step("complete", self._beliefs, self._outlook)
        then = self._history[-2].disagreement if len(self._history) > 1 else math.inf
        # A team that comes no closer is offered the complete graph before it is given up on.
        stuck = last.disagreement > max(0.9 * then, last.tolerance)
        all_at_once = stuck or self._facts_first or len(self._names) <= 3
        steps = [everyone] if all_at_once else [*path.steps[:1]]
        if not steps or steps[0].graph != "reseated":
            steps.append(next_step("reseated", self._beliefs, self._outlook))
        side = self._one_side(everyone)
        return [side, *steps] if side and side.cost < steps[0].cost else steps

    def _one_side(self, everyone: Step) -> Step | None:
        """A choice is settled once all put one option first, so those who do need not talk."""
        spec = self._team.spec
        by_first_option = spec.answer == "choice" and spec.tolerance is None
        if not (by_first_option and spec.early_stop) or spec.verifier or self._facts_first:
            return None
        graph, side = _next_side(self._last, self._team.voters(self._last.views))
        speaks = np.array([name in side for name in self._names])
        mixing = np.where(speaks[:, None], everyone.mixing, np.eye(len(speaks)))
        cost = self._measure(sum((self._tariff.call(n, len(speaks) - 1) for n in side), NOTHING))
        left = theory.disagreement(mixing @ self._beliefs)
        return Step(graph, mixing, cost, left) if side else None

    def _hears(self, mixing: Floats, advice: Mapping[str, Advice]) -> dict[str, dict[str, float]]:
        spec, hears = self._team.spec, {}
        thrifty = spec.topology == "auto" and spec.early_stop and not self._facts_first
        for row, name in enumerate(self._names):
            peers = [int(peer) for peer in np.flatnonzero(mixing[row]) if peer != row]
            gaps = np.linalg.norm(self._beliefs[peers] - self._beliefs[row], axis=1)
            # Where the team does not agree though D is small, small gaps are what matter.
            near = NO_NEWS * min(self._last.tolerance, self._last.disagreement)
            if thrifty and gaps.max(initial=0) <= near:
                peers = []
            told = advice.get(name)
            if thrifty and told and told.suggested == self._last.views[name].belief:
                continue  # It already holds what the verifier would tell it.
            if name in self._team.speakers and (peers or name in advice):
                hears[name] = {self._names[peer]: float(mixing[row, peer]) for peer in peers}
        return hears

    def _amount(self, mixing: Floats) -> Amount:
        counts = tuple(theory.peer_counts(mixing).tolist())
        if counts not in self._amounts:
            self._amounts[counts] = sum(map(self._tariff.call, self._names, counts), NOTHING)
        return self._amounts[counts]

    def _price(self, mixing: Floats) -> float:
        return self._measure(self._amount(mixing))

    def _measure(self, amount: Amount) -> float:
        # Tokens settle ties among free models.
        return float(amount.cost) + 1e-15 * amount.tokens if self._in_money else amount.tokens

    def _user_graph(self) -> Floats | None:
        spec = self._team.spec
        if spec.graph is None:
            return None
        present = [index for index, seat in enumerate(spec.seats) if seat.name in self._last.views]
        return theory.mixing_on(np.array(spec.graph)[np.ix_(present, present)])

    def _summary(self, path: Path) -> Forecast:
        total = sum((self._amount(step.mixing) for step in path.steps), NOTHING)
        return Forecast(
            agrees=path.disagreement <= self._outlook.tolerance,
            rounds=len(path.steps),
            tokens=total.tokens,
            cost=float(total.cost),
            disagreement=tuple(step.disagreement for step in path.steps),
            certificate=self._certificate() if self._team.spec.topology == "switching" else None,
        )

    def _certificate(self) -> int:
        outlook, agents = self._outlook, len(self._names)
        graphs = {"complete": theory.complete(agents), "ring": theory.ring(agents)}
        rates = [theory.contraction(w) ** outlook.efficiency[name] for name, w in graphs.items()]
        rounds = theory.certificate(
            self._last.disagreement, outlook.threshold, outlook.tolerance, *rates
        )
        return round(rounds.cost(*(self._amount(w).tokens for w in graphs.values())))
