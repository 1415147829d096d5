"""`leeboard sweep`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leeboard.cli import options
from leeboard.cli.watching import watch


def command(
    experiment: Annotated[
        Path, Argument(metavar="EXPERIMENT.toml", help="The questions, the grid and the budget.")
    ],
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask scheduler, whose workers make the calls."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="For the table and the report. Give it again to resume."),
    ] = None,
    budget: options.Budget = None,
    max_cost: options.MaxCost = None,
    price: options.Prices = None,
    base_url: options.BaseUrl = None,
    store: options.Store = None,
    json: options.Json = False,
) -> None:
    """Measure whether a team is worth its tokens, on your own questions.

    \b
    The smallest experiment file:
      questions = "questions.csv"   # columns: question, answer
      answer = "number"
      model = "openai:NAME"
      budget = 200_000              # for the whole sweep
      [grid]
      policy = ["single", "vote", "debate", "auto"]

    The exit status is 1 if the budget ran out first.
    """
    from leeboard.api.sweep import sweep
    from leeboard.models.prices import parse_price_flags

    watch(
        lambda progress: sweep(
            experiment,
            scheduler=scheduler,
            out=out,
            budget=budget,
            max_cost=max_cost,
            prices=parse_price_flags(price or []),
            base_url=base_url,
            store=store,
            progress=progress,
        ),
        store,
        json,
    )
