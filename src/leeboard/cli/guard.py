"""`leeboard guard`."""

import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from leeboard.cli import options
from leeboard.cli.output import remark, say_json
from leeboard.wording import count

if TYPE_CHECKING:
    from leeboard.guards.result import GuardResult

SETTINGS = {"allow_interspersed_args": False}
"""Flags after the program's name are the program's."""


def command(
    program: Annotated[
        list[str], Argument(metavar="-- COMMAND...", help="The program and its arguments.")
    ],
    budget: options.Budget = None,
    max_cost: options.MaxCost = None,
    on_loop: Annotated[
        Literal["warn", "nudge", "stop"], Option(help="What to do when a conversation is stuck.")
    ] = "warn",
    allowance: Annotated[
        int | None,
        Option(
            metavar="TOKENS",
            help="Let calls with no bound through (hosted tools, images by URL), and set this "
            "much aside for each. Default: refuse them.",
        ),
    ] = None,
    prices: options.Prices = None,
    no_store_text: Annotated[
        bool, Option("--no-store-text", help="Journal no prompt, reply or argument.")
    ] = False,
    grace: Annotated[
        float,
        Option(metavar="SECONDS", help="End a program that keeps asking this long after refusal."),
    ] = 10.0,
    store: options.Store = None,
    json: options.Json = False,
) -> None:
    """Run your own program under a hard budget and the loop monitor."""
    import logging

    from leeboard.api.guard import guard
    from leeboard.models.prices import parse_price_flags

    if logging.lastResort:  # It prints the guard's warnings, as nothing else is set up to.
        logging.lastResort.setFormatter(logging.Formatter("leeboard: %(message)s"))
    result = guard(
        program,
        budget=budget,
        max_cost=max_cost,
        on_loop=on_loop,
        allowance=allowance,
        prices=parse_price_flags(prices or []),
        store=store,
        store_text=not no_store_text,
        grace=grace,
        stdout=sys.stderr.fileno() if json else None,
    )
    if json:
        say_json(result.to_json())
    else:
        for line in (*result.notes, _summary(result)):
            _tell(line)
    status = result.exit_status if result.outcome in ("finished", "failed") else 1
    if status and status < 0:
        _die_by(-status)
        status = 128 - status
    raise typer.Exit(status or 0)


def _tell(text: str) -> None:
    with suppress(OSError):  # A closed terminal must not change the exit status.
        remark(f"leeboard: {text}")


def _summary(result: "GuardResult") -> str:
    tokens = f"{result.tokens:,}" + (f" of {result.budget:,}" if result.budget else "")
    parts = [count(result.calls, "call"), f"{tokens} tokens"]
    if result.cost:
        parts.append(
            f"${result.cost:.{4 if result.cost >= 0.001 else 6}f}"
            + (f" of ${result.max_cost:g}" if result.max_cost else "")
        )
    if result.refused:
        parts.append(f"{result.refused:,} refused")
    if result.findings:
        parts.append(count(len(result.findings), "finding"))
    return f"run {result.run} {result.outcome.replace('_', ' ')}: {', '.join(parts)}."


def _die_by(number: int) -> None:
    """End as the program did, so that a shell's loop stops on Ctrl-C."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
