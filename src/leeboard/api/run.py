"""`run`: a team to one answer, under a budget that cannot be overspent."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from leeboard.api.driving import limits_or_default, start
from leeboard.api.seating import TeamSource, seat_team
from leeboard.api.teams import Verifier
from leeboard.errors import LeeboardError
from leeboard.files.graphs import GraphSource
from leeboard.models.registry import ModelLike
from leeboard.protocols.consensus.result import RunResult
from leeboard.runtime.account import PriceList
from leeboard.runtime.blocking import blocking
from leeboard.runtime.store import StorePath


async def run_async(
    question: str | None = None,
    *,
    team: TeamSource = None,
    choices: Sequence[str] | None = None,
    number: bool = False,
    scores: Sequence[str] | None = None,
    model: ModelLike | Sequence[ModelLike] | None = None,
    base_url: str | None = None,
    agents: int | None = None,
    budget: int | None = None,
    max_cost: float | None = None,
    prices: PriceList | None = None,
    topology: "GraphSource | None" = None,
    tolerance: float | None = None,
    threshold: float | None = None,
    max_rounds: int | None = None,
    early_stop: bool | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    seed: int | None = None,
    verifier: Verifier | Callable[[Any], Any] | Mapping[str, Any] | None = None,
    timeout: float | None = None,
    concurrency: int | None = None,
    store: StorePath = None,
    progress: Callable[[RunResult], object] | None = None,
) -> RunResult:
    """Have a team settle a question.

    `team` is a TOML file or a list of `Agent`s; the other arguments override the file. The
    answer is one of `choices`, a `number`, a number for each of `scores`, or else free text.
    A model is a `provider:name` or a function from chat messages to a reply. With no `budget`
    (tokens) and no `max_cost` (dollars), the budget is 100,000 tokens. A `verifier` given as
    a mapping of `Verifier`'s fields changes those of the team file's. `progress` is called
    with the standing before each round.

    Bad input, a wrong key or a wrong model name raises `LeeboardError`. Every other ending is
    a result, with the best answer so far.
    """
    given = {
        "question": question,
        "choices": choices,
        "number": number or None,
        "scores": scores,
        "model": model,
        "base_url": base_url,
        "budget": budget,
        "max_cost": max_cost,
        "prices": prices,
        "topology": topology,
        "tolerance": tolerance,
        "threshold": threshold,
        "max_rounds": max_rounds,
        "early_stop": early_stop,
        "max_tokens": max_tokens,
        "temperature": temperature,
        "seed": seed,
        "verifier": Verifier(function=verifier) if callable(verifier) else verifier,
        "timeout": timeout,
        "concurrency": concurrency,
    }
    seated = seat_team(team, agents, given)
    spec, options = seated.spec, seated.options
    if not spec.question:
        raise LeeboardError("There is no question. Give one, or set question in the team file.")
    result = await start(
        "run",
        spec.question,
        spec,
        limits=limits_or_default(options.budget, options.max_cost),
        settings=seated.settings,
        store=store,
        prices=options.prices,
        functions=seated.functions.by_name,
        progress=progress,
    )
    return cast(RunResult, result)


run = blocking(run_async)
