"""`leeboard runs`, `show` and `resume`."""

from leeboard.cli import options
from leeboard.cli.output import one_line, remark, say, say_json
from leeboard.cli.watching import present, watch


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


def resume(
    run: options.RunId,
    budget: options.Budget = None,
    max_cost: options.MaxCost = None,
    price: options.Prices = None,
    base_url: options.BaseUrl = None,
    timeout: options.Timeout = None,
    store: options.Store = None,
    json: options.Json = False,
) -> None:
    """Go on with a run, repeating no finished call.

    A --budget or --max-cost is the run's new total.
    """
    from leeboard.api.runs import resume
    from leeboard.models.prices import parse_price_flags

    watch(
        lambda progress: resume(
            run,
            budget=budget,
            max_cost=max_cost,
            prices=parse_price_flags(price or []),
            base_url=base_url,
            timeout=timeout,
            store=store,
            progress=progress,
        ),
        store,
        json,
    )
