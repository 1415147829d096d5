"""`leeboard runs`, `show`, `resume`, `export` and `delete`."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from leeboard.cli import options
from leeboard.cli.output import remark, say, say_json
from leeboard.cli.watching import present, watch
from leeboard.errors import LeeboardError
from leeboard.wording import count, one_line

if TYPE_CHECKING:
    from leeboard.api.runs import RunSummary


def runs(store: options.Store = None, json: options.Json = False) -> None:
    """List the runs, newest first."""
    from leeboard.api.runs import runs

    found = runs(store=store)
    if found or json:
        _tell(found, json, _table(found))
    else:
        remark("There are no runs yet. Start one with: leeboard run")


def show(run: options.RunId, store: options.Store = None, json: options.Json = False) -> None:
    """Show a run's result, or its best so far."""
    from leeboard.api.runs import show

    present(show(run, store=store), json, store)


@options.spending
def resume(
    run: options.RunId,
    **shared: Any,
) -> None:
    """Go on with a run, repeating no finished call.

    A --budget or --max-cost is the run's new total.
    """
    from leeboard.api.runs import resume

    job = partial(resume, run)
    watch(job, **shared)


def export(
    runs: options.RunIds,
    out: Annotated[
        Path | None, Option(metavar="FILE.jsonl", help="Default: standard output.")
    ] = None,
    store: options.Store = None,
    json: options.Json = False,
) -> None:
    """Write runs as JSON Lines, with every prompt and reply."""
    from leeboard.api.export import export

    if out is None or str(out) == "-":
        export(*runs, out=sys.stdout, store=store)
    else:
        written = export(*runs, out=out, store=store)
        _tell(written, json, f"Wrote {count(len(written), 'run')} to {out}.")


def delete(
    runs: options.RunIds,
    yes: Annotated[
        bool, Option("--yes", help="Do not ask. Needed for several runs, with no terminal.")
    ] = False,
    store: options.Store = None,
    json: options.Json = False,
) -> None:
    """Remove runs, and their text from the store's file. It cannot be undone."""
    from leeboard.api.runs import delete

    deleted = delete(*(runs if yes else _confirmed(runs, store)), store=store)
    _tell(deleted, json, f"Deleted {', '.join(each.run for each in deleted)}.")


def _confirmed(runs: Sequence[str], store: Path | None) -> list[str]:
    from leeboard.api.runs import find_runs, summarise
    from leeboard.runtime.store import Store

    with Store(store) as opened:
        found = [summarise(opened, stored) for stored in find_runs(opened, runs)]
    if sys.stdin and sys.stdin.isatty():
        remark(f"{_table(found)}\nDelete {count(len(found), 'run')} for good? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise LeeboardError("Nothing was deleted.")
    elif len(found) > 1:
        raise LeeboardError(f"That would delete {len(found):,} runs for good. To do it, add --yes.")
    return [each.run for each in found]


def _tell(runs: Sequence["RunSummary"], json: bool, words: str) -> None:
    if json:
        say_json([each.to_json() for each in runs])
    else:
        say(words)


def _table(runs: Sequence["RunSummary"]) -> str:
    lines = [f"{'run':10}  {'started (UTC)':16}  {'kind':5}  {'outcome':13}  {'tokens':>9}  title"]
    for each in runs:
        started = each.started[:16].replace("T", " ")
        state = f"{each.kind:5}  {each.outcome:13}  {each.tokens:9,}"
        lines.append(f"{each.run}  {started}  {state}  {one_line(each.title, 50)}")
    return "\n".join(lines)
