"""Flags that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print the result alone, as JSON.")]
Store = Annotated[
    Path | None,
    Option(metavar="FILE", help="The journal. Default: LEEBOARD_STORE, else your data folder."),
]
Budget = Annotated[int | None, Option(metavar="TOKENS", help="The most tokens to spend.")]
MaxCost = Annotated[float | None, Option(metavar="USD", help="The most money to spend.")]
Prices = Annotated[
    list[str] | None,
    Option(
        "--price",
        metavar="MODEL=IN,OUT",
        help="A model's price in USD a million input and output tokens. Repeat for more.",
    ),
]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="PROVIDER:NAME", help="A model. Repeat for more than one."),
]
BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="The address of an OpenAI-compatible server.")
]
Seed = Annotated[int, Option(help="Seeds sampling, where the model allows it.")]
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, or its start.")]
