"""The `leeboard` command. Command modules import their work when called, so help is quick."""

import io
import os
import sys

import typer

from leeboard.cli import (
    audit,
    bridge,
    check,
    duet,
    guard,
    plan_budget,
    plan_dose,
    plan_place,
    report,
    run,
    runs,
    serve,
    sweep,
)
from leeboard.cli.output import remark
from leeboard.errors import LeeboardError

app = typer.Typer(
    help="Keep teams of LLM agents on course.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
plan = typer.Typer(
    help="Say beforehand what a set-up will cost and whether it will settle.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.command("run")(run.command)
app.command("check")(check.command)
app.command("guard", context_settings=guard.SETTINGS)(guard.command)
app.command("duet")(duet.command)
app.command("resume")(runs.resume)
app.command("runs")(runs.runs)
app.command("show")(runs.show)
app.command("audit")(audit.command)
app.command("inbox")(bridge.inbox)
app.command("reply")(bridge.reply)
app.command("report")(report.command)
app.command("sweep")(sweep.command)
app.command("serve")(serve.command)
app.add_typer(plan, name="plan")
plan.command("budget")(plan_budget.command)
plan.command("dose")(plan_dose.command)
plan.command("place")(plan_place.command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="leeboard")
    except Exception as error:
        if os.environ.get("LEEBOARD_DEBUG"):
            raise
        if isinstance(error, LeeboardError | OSError):
            remark(f"leeboard: {error}")
        else:
            remark(f"leeboard: this is a bug: {error!r}. Set LEEBOARD_DEBUG=1 for its traceback.")
        sys.exit(2)
