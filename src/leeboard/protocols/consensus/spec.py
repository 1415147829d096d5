"""All that a run was asked to do. It is journaled, so a new field needs a default."""

from typing import Any, Literal, TypeAlias

from leeboard.protocols.frozen import Frozen

AnswerKind: TypeAlias = Literal["choice", "number", "scores", "text"]


class Seat(Frozen):
    name: str
    model: str
    base_url: str | None = None
    persona: str = ""
    notes: str = ""
    start: Any = None
    """A first belief, which then costs no call."""
    fixed: bool = False
    """Never leaves `start`. It is heard, but has no say in the answer."""


class VerifierSpec(Frozen):
    """One of `value`, `function`, `command` and `model` is set."""

    value: Any = None
    function: str | None = None
    command: tuple[str, ...] = ()
    folder: str | None = None
    """Where the command runs."""
    model: str | None = None
    evidence: str = ""
    correctors: tuple[str, ...] = ()
    """The agents that get the verdicts, or none for all."""
    rule: Literal["rebased", "plain"] = "rebased"
    dose: float | None = None
    delay: int | None = None
    timeout: float = 60.0


class RunSpec(Frozen):
    question: str
    answer: AnswerKind
    options: tuple[str, ...] = ()
    seats: tuple[Seat, ...]
    topology: str = "auto"
    graph: tuple[tuple[float, ...], ...] | None = None
    """For the topology `graph`: how loudly each seat hears each other."""
    tolerance: float | None = None
    threshold: float | None = None
    max_rounds: int = 20
    early_stop: bool = True
    max_tokens: int = 400
    temperature: float | None = None
    seed: int = 0
    verifier: VerifierSpec | None = None
