"""The words that an agent is sent: its brief, and what it hears in a round."""

import json
from collections.abc import Mapping
from typing import Any

from leeboard.models.base import Message
from leeboard.protocols.consensus.answers import Answers
from leeboard.protocols.consensus.records import Plan, View
from leeboard.protocols.consensus.spec import RunSpec, Seat
from leeboard.protocols.prompts import render

LONGEST_REASON = 600
SURE = 0.9


class Prompts:
    """For a model that writes its whole belief out."""

    BRIEF = "consensus/brief.jinja"

    def __init__(self, seat: Seat, spec: RunSpec, answers: Answers) -> None:
        self._seat, self._spec, self._answers = seat, spec, answers
        brief = render(
            self.BRIEF,
            question=spec.question,
            options=", ".join(map(_quote, spec.options)),
            shape=answers.shape,
            name=seat.name,
            persona=seat.persona,
            notes=seat.notes,
        )
        self._brief = Message("system", brief)

    def messages(
        self, plan: Plan, views: Mapping[str, View], fault: str, reasons: bool
    ) -> tuple[Message, ...]:
        voices = self._voices(plan, views) if self._seat.name in views else {}
        lines = []
        for name, says in voices.items():
            view = views[name]
            lines.append(f"{says} {self._view(plan, view.belief, view.reason if reasons else '')}")
        advice = plan.advice.get(self._seat.name)
        turn = render(
            "consensus/turn.jinja",
            lines=lines,
            tell=plan.facts_first and self._seat.notes,
            long_notes=len(self._seat.notes) > LONGEST_REASON,
            advice=advice and advice.text,
            kind=self._spec.answer,
            reminder=self._reminder(plan),
            fault=fault,
        )
        return self._brief, Message("user", turn)

    def _voices(self, plan: Plan, views: Mapping[str, View]) -> dict[str, str]:
        """Whom the agent hears, in order, and how each is introduced."""
        own = self._seat.name
        return {own: "You said:"} | {name: f"{name} says:" for name in plan.hears[own]}

    def _view(self, plan: Plan, belief: Any, reason: str) -> str:
        because = f'"reason": {_quote(reason)}, ' if reason else ""
        return f'{{{because}"belief": {self._answers.show(belief)}}}'

    def _reminder(self, plan: Plan) -> str:
        return ""


class WeighedPrompts(Prompts):
    """For a choice on a model whose probabilities are read from its logits.

    It is shown single options, since a map of them draws it to the first key. It is not told which
    line is its own, since it would copy that one; agents that are alike then share a prompt too.
    """

    BRIEF = "consensus/weighed_brief.jinja"

    def _voices(self, plan: Plan, views: Mapping[str, View]) -> dict[str, str]:
        heard = {self._seat.name, *plan.hears[self._seat.name]}
        return {name: "Someone says:" for name in views if name in heard}

    def _view(self, plan: Plan, belief: Any, reason: str) -> str:
        if plan.facts_first and reason and max(belief.values()) < SURE:
            return _quote(reason)  # It would copy a guess that was made without the evidence.
        first = _quote(max(belief, key=belief.get))
        return f"{first}, as {_quote(reason)}" if reason else first

    def _reminder(self, plan: Plan) -> str:
        """The question again, which facts that do not bear on it would otherwise displace."""
        is_short = len(self._spec.question) <= LONGEST_REASON
        return self._spec.question if plan.facts_first and is_short else ""


def _quote(text: str) -> str:
    """As JSON, so that no reason can pass for another speaker's line or the verifier's."""
    return json.dumps(text, ensure_ascii=False)
