"""Listing, showing, resuming and deleting the runs in a store."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from leeboard.api.driving import drive, sitting
from leeboard.errors import LeeboardError
from leeboard.models.registry import Functions
from leeboard.protocols.registry import can_resume, find_protocol, result_type
from leeboard.runtime.account import Account, PriceList, read_books
from leeboard.runtime.blocking import blocking
from leeboard.runtime.ledger import Limits
from leeboard.runtime.results import Result, timestamp
from leeboard.runtime.runtime import Runtime
from leeboard.runtime.settings import Settings
from leeboard.runtime.store import Event, Store, StoredRun, StorePath

RESUMABLE = ("interrupted", "out_of_budget", "waiting", "failed")


@dataclass(frozen=True, slots=True)
class RunSummary:
    """A line of `leeboard runs`."""

    run: str
    outcome: str
    kind: str
    title: str
    started: str
    tokens: int
    budget: int | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def runs(*, store: StorePath = None) -> list[RunSummary]:
    """Every run in the store, newest first."""
    with Store(store) as opened:
        return [summarise(opened, stored) for stored in opened.runs()]


def show(run: str, *, store: StorePath = None) -> Result:
    """A run's result, or its best so far. `run` is its id, or the start of it."""
    with Store(store) as opened:
        return read_result(opened, opened.find(run))


def delete(*runs: str, store: StorePath = None) -> list[RunSummary]:
    """Remove runs, and their text from the store's file. Returns them as they stood.

    If one is unknown or still going, none is deleted.
    """
    with Store(store) as opened:
        summaries = [summarise(opened, stored) for stored in find_runs(opened, runs)]
        opened.delete([each.run for each in summaries])
    return summaries


async def resume_async(
    run: str,
    *,
    budget: int | None = None,
    max_cost: float | None = None,
    prices: PriceList | None = None,
    base_url: str | None = None,
    timeout: float | None = None,
    concurrency: int | None = None,
    functions: Sequence[Callable[..., Any]] = (),
    store: StorePath = None,
    progress: Callable[[Any], object] | None = None,
) -> Result:
    """Go on with a run that was interrupted, failed, is waiting or ran out of budget.

    No finished call is made again. `budget` and `max_cost` are the new totals, and what
    else is given holds from now on. A run that used Python functions needs them again: its models
    in the agents' order, then its verifier. A run that has finished is returned as it is.
    """
    more = Limits.of(budget, max_cost)
    named = Functions()
    for function in functions:
        named.name(function)
    with Store(store) as opened:
        stored = opened.find(run)
        if not can_resume(stored.kind):
            fix = "Start it again" if stored.kind == "guard" else "Upgrade Leeboard"
            raise LeeboardError(f"A {stored.kind} run cannot be resumed. {fix}.")
        with opened.parsing(stored.id):
            last = opened.latest(stored.id, "start")
            kept = opened.spec(stored.id) | (last.data if last else {})
            spec = find_protocol(stored.kind).spec.model_validate(kept["job"])
            settings, rates = Settings(**kept["settings"]), dict(kept["prices"])
        settings = settings.changed(base_url=base_url, timeout=timeout, concurrency=concurrency)
        rates |= prices or {}
        with Account(opened, stored.id, stored.kind, rates) as account:
            if _ending(opened, stored.id):
                ended = read_result(opened, stored)
                if ended.outcome not in RESUMABLE:
                    return ended
            account.restart(more, **sitting(settings, rates))
            with opened.parsing(stored.id):
                runtime = Runtime(account, settings, named.by_name, progress)
            return await drive(runtime, spec)


resume = blocking(resume_async)


def read_result(store: Store, stored: StoredRun) -> Result:
    shape = result_type(stored.kind)
    end = _ending(store, stored.id)
    running = end is None and store.is_running(stored.id)
    with store.parsing(stored.id):
        if end := end or _ending(store, stored.id):  # It may have ended since the first look.
            return shape.model_validate(end.data)
        standing = store.latest(stored.id, "standing")
        state = {"outcome": "running", "reason": "It is still going."}
        if not running:
            state = {"outcome": "interrupted", "reason": "It was stopped before it could finish."}
        result = shape.model_validate((standing.data if standing else {}) | state)
        return read_books(store, stored.id).stamp(result, stored.id, stored.kind)


def find_runs(store: Store, runs: Sequence[str]) -> list[StoredRun]:
    """Each once, in the order given."""
    if not runs:
        raise LeeboardError("Name at least one run. See: leeboard runs")
    return list(dict.fromkeys(map(store.find, runs)))


def summarise(store: Store, stored: StoredRun) -> RunSummary:
    result, started = read_result(store, stored), timestamp(stored.created)
    return RunSummary(
        stored.id, result.outcome, stored.kind, stored.title, started, result.tokens, result.budget
    )


def _ending(store: Store, run: str) -> Event | None:
    """The run's ending, unless it has been resumed since."""
    end, start = store.latest(run, "end"), store.latest(run, "start")
    return end if end and start and end.seq > start.seq else None
