"""`leeboard runs`, `show` and `resume`."""

from functools import partial
from typing import Any

from leeboard.cli import options
from leeboard.cli.output import remark, say, say_json
from leeboard.cli.watching import present, watch
from leeboard.wording import one_line


def runs(store: options.Store = None, json: options.Json = False) -> None:
    """List the runs, newest first."""
    from leeboard.api.runs import runs

    found = runs(store=store)
    if json:
        say_json([each.to_json() for each in found])
    elif not found:
        remark("There are no runs yet. Start one with: leeboard run")
    else:
        say(f"{'run':10}  {'started (UTC)':16}  {'kind':5}  {'outcome':13}  {'tokens':>9}  title")
        for each in found:
            started = each.started[:16].replace("T", " ")
            state = f"{each.kind:5}  {each.outcome:13}  {each.tokens:9,}"
            say(f"{each.run}  {started}  {state}  {one_line(each.title, 50)}")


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
