"""One agent's turn: its prompt, its call, and a second try where the reply is no use."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from leeboard.models.base import Field, Model, Request, Scene, Usage
from leeboard.protocols.consensus.answers import Answers, Texts
from leeboard.protocols.consensus.prompting import LONGEST_REASON, Prompts, WeighedPrompts
from leeboard.protocols.consensus.records import Plan, View
from leeboard.protocols.consensus.spec import RunSpec, Seat
from leeboard.protocols.replies import find_json, without_thinking
from leeboard.runtime.halts import CallFailed
from leeboard.runtime.runtime import Runtime

TRIES = 3
CAP_GROWTH = 4
"""A reasoning model can spend its whole cap before it writes, so a cut-off reply gets more room."""
REASON = Field("reason", "text", max_tokens=40)


@dataclass(frozen=True, slots=True)
class Spoken:
    view: View
    charged: Usage


class Speaker:
    def __init__(self, seat: Seat, model: Model, spec: RunSpec, answers: Answers) -> None:
        self.seat, self.model = seat, model
        self._spec, self._answers = spec, answers
        self._cap = spec.max_tokens
        weighed = spec.answer == "choice" and model.weighs_options
        self._prompts = (WeighedPrompts if weighed else Prompts)(seat, spec, answers)

    async def speak(
        self, runtime: Runtime, number: int, plan: Plan, views: Mapping[str, View]
    ) -> Spoken:
        name, fault, reasons = self.seat.name, "", True
        for attempt in range(TRIES):
            key = f"round/{number}/{name}/{attempt}"
            request = self.request(plan, views, fault, reasons)
            request = replace(request, seed=zlib.crc32(f"{self._spec.seed}/{key}".encode()) >> 1)
            try:
                reply = await runtime.call(key, self.model, request, name)
            except CallFailed as failure:
                if failure.fault != "too_long" or not (reasons and views):
                    raise
                reasons = False
                runtime.note(f"To fit {self.model.name}, peers' reasons were left out of a prompt.")
                continue
            try:
                last_try = attempt == TRIES - 1 and not reply.cut_off
                return Spoken(read_view(reply.text, self._answers, last_try), reply.charged)
            except ValueError as error:
                fault = str(error)
                if reply.cut_off:
                    fault = "it was cut off, so be brief"
                    self._cap = min(self._cap * CAP_GROWTH, self._spec.max_tokens * CAP_GROWTH**2)
        fix = "Raise --max-tokens." if "cut off" in fault else "Try a stronger model."
        raise CallFailed(
            "rejected", f"{self.model.name} gave no usable reply in {TRIES} tries ({fault}). {fix}"
        )

    def request(
        self, plan: Plan, views: Mapping[str, View], fault: str = "", reasons: bool = True
    ) -> Request:
        own, advice = views.get(self.seat.name), plan.advice.get(self.seat.name)
        hears = plan.hears[self.seat.name]
        scene = None
        if own:
            heard = tuple((weight, views[peer].belief) for peer, weight in hears.items())
            scene = Scene(own.belief, heard)
            if advice and advice.suggested is not None:
                scene = Scene(own.belief, heard, advice.suggested, advice.dose)
        return Request(
            self._prompts.messages(plan, views, fault, reasons),
            self._cap,
            self._spec.temperature,
            form=(REASON, self._answers.field),
            insist=bool(fault),
            scene=scene,
        )


def read_view(text: str, answers: Answers, accept_prose: bool = False) -> View:
    found = find_json(text, ("belief", "answer"))
    if found is not None:
        reason = found.get("reason") or found.get("reasoning") or ""
        reason = reason[:LONGEST_REASON] if isinstance(reason, str) else ""
        return View(belief=answers.read(found.get("belief", found.get("answer"))), reason=reason)
    bare = without_thinking(text)
    if not bare:
        raise ValueError("it was empty")
    # A bare "42" or "B" is an answer. A number inside a sentence may be anything.
    is_bare = len(bare.split()) == 1 or bare in answers.options
    if "{" in bare or not (accept_prose if isinstance(answers, Texts) else is_bare):
        raise ValueError('it held no JSON object with a "belief"')
    return View(belief=answers.read(bare))
