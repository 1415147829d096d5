"""`leeboard duet`."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leeboard.cli import options
from leeboard.cli.watching import watch
from leeboard.errors import LeeboardError

_FILE_NAME = re.compile(r"\S+\.(txt|csv|tsv|md|jsonl?)", re.IGNORECASE)


def command(
    sentence: Annotated[
        str | None, Argument(metavar="SEED", help="A sentence, or a file with one a line.")
    ] = None,
    seeds: Annotated[
        Path | None, Option(metavar="FILE", help="A file of seed sentences, in place of SEED.")
    ] = None,
    model: options.Models = None,
    mode: Annotated[
        list[str] | None,
        Option(metavar="HOW", help="raw, chat or auto (default). Once, or once for each model."),
    ] = None,
    turns: Annotated[int, Option(help="For each seed, rewound turns included.")] = 25,
    intervene: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="On collapse: topic (default), penalty, temperature, seed, swap, rewind or none.",
        ),
    ] = None,
    early: Annotated[
        bool, Option(help="Intervene at one repetitive turn, before any finding.")
    ] = True,
    strength: Annotated[
        float | None, Option(help="How far each firing raises the temperature or the penalty.")
    ] = None,
    topics: Annotated[
        Path | None, Option(metavar="FILE", help="Fresh topics, a sentence a line.")
    ] = None,
    spare: Annotated[
        str | None, Option(metavar="PROVIDER:NAME", help="A third model, for a swap to bring in.")
    ] = None,
    memory: Annotated[int, Option(metavar="TURNS", help="How much a speaker hears.")] = 1,
    max_tokens: Annotated[
        int | None, Option(help="A turn's cap. Default: 50 raw, 400 in chat.")
    ] = None,
    temperature: Annotated[float | None, Option(help="Default: the model's own.")] = None,
    seed: Annotated[int | None, Option(help="Seeds sampling, where the model allows it.")] = None,
    no_embeddings: Annotated[
        bool, Option("--no-embeddings", help="The monitor compares by words alone.")
    ] = False,
    base_url: options.BaseUrl = None,
    budget: options.Budget = None,
    max_cost: options.MaxCost = None,
    price: options.Prices = None,
    timeout: options.Timeout = None,
    concurrency: Annotated[int | None, Option(help="Calls at once. Default: 64.")] = None,
    store: options.Store = None,
    json: options.Json = False,
) -> None:
    """Let two models take turns, and watch for their collapse.

    Each hears the other's last output and no instructions. --intervene none is the plain
    experiment. With no --model, local:gpt2 plays local:distilgpt2. With no --budget and no
    --max-cost, the budget is 100,000 tokens. The exit status is 1 if a duet got stuck, even
    where an intervention then freed it.
    """
    from leeboard.api.duet import duet
    from leeboard.models.prices import parse_price_flags
    from leeboard.protocols.duet.interventions import DEFAULT

    watch(
        lambda progress: duet(
            _source(sentence, seeds),
            model=model,
            mode=mode or "auto",
            turns=turns,
            intervene=DEFAULT if intervene is None else intervene,
            early=early,
            strength=strength,
            topics=topics,
            spare=spare,
            memory=memory,
            max_tokens=max_tokens,
            temperature=temperature,
            seed=seed,
            embeddings=not no_embeddings,
            base_url=base_url,
            budget=budget,
            max_cost=max_cost,
            prices=parse_price_flags(price or []),
            timeout=timeout,
            concurrency=concurrency,
            store=store,
            progress=progress,
        ),
        store,
        json,
    )


def _source(sentence: str | None, file: Path | None) -> str | Path:
    if file and sentence is None:
        return file
    if file or sentence is None:
        raise LeeboardError("Give either a seed sentence or --seeds FILE.")
    # A mistyped file name should be an error, and not a paid conversation about the name.
    # Unlike Path's, this test does not raise for a sentence too long to be a name.
    is_file = os.path.isfile(sentence) or _FILE_NAME.fullmatch(sentence)  # noqa: PTH113
    return Path(sentence) if is_file else sentence
