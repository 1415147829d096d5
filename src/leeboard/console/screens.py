"""What the console shows. Each screen has a version, which changes when its content would."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from leeboard.api.bridge import inbox
from leeboard.api.runs import RunSummary, read_result, runs
from leeboard.console.resuming import Resumer
from leeboard.protocols.registry import can_resume
from leeboard.reports.page import Badge, Link, Page, Prose, Section, Table
from leeboard.reports.runs import run_page
from leeboard.reports.subject import Subject, outcome_badge
from leeboard.runtime.people import Ask
from leeboard.runtime.store import Store
from leeboard.wording import clip, count, moment

_SHOWN_EVENTS = ("start", "standing", "end", "settle", "round", "pass", "turn", "intervention")
_MOST_RUNS = 500
_CAN_GO_ON = ("interrupted", "failed", "waiting")


@dataclass(frozen=True, slots=True)
class Halted:
    """A run that a button can take on."""

    run: str
    failure: str = ""

    @property
    def id(self) -> str:
        return _version(self)


@dataclass(frozen=True, slots=True)
class Screen:
    version: str
    page: Callable[[], Page]
    """Drawing is slow, so it waits until the version is known to be new."""
    asks: Sequence[Ask] = ()
    halted: Sequence[Halted] = ()


@dataclass(frozen=True, slots=True)
class Screens:
    store: Store
    resumer: Resumer
    embeddings: bool

    def runs(self) -> Screen:
        every, asks = runs(store=self.store.path), inbox(store=self.store.path)
        outcomes = {each.run: each.outcome for each in every}
        halted = [
            Halted(run, failure)
            for run, failure in self.resumer.failures().items()
            if outcomes.get(run) in _CAN_GO_ON
        ]
        version = _version(every, asks, halted)
        return Screen(version, lambda: self._list(every, len(asks)), asks, halted)

    def run(self, run: str, place: int | None = None) -> Screen:
        """A run, or its conversation at this place."""
        stored = self.store.find(run)
        # Read first, so that an event that comes while the page is drawn gives a new version.
        latest = [self.store.latest(stored.id, kind) for kind in _SHOWN_EVENTS]
        result, asks = read_result(self.store, stored), inbox(stored.id, store=self.store.path)
        failure = self.resumer.failures().get(stored.id, "")
        idle = can_resume(stored.kind) and not self.resumer.is_busy(stored.id)
        halted = [Halted(stored.id, failure)]
        halted *= idle and result.outcome in _CAN_GO_ON and bool(failure or not asks)
        version = _version([event and event.seq for event in latest], result.outcome, asks, halted)
        subject = Subject(
            self.store,
            stored.title,
            result,
            self.embeddings,
            keep=lambda at, _: place in (None, at),
            address=f"/runs/{stored.id}",
        )
        return Screen(version, lambda: run_page(subject), asks, halted)

    def _list(self, every: Sequence[RunSummary], asks: int) -> Page:
        rows: list[list[str | Badge | Link]] = [
            [
                Link(clip(each.title, 120) or each.run, f"/runs/{each.run}"),
                outcome_badge(each.outcome),
                each.kind,
                f"{each.tokens:,}" + (f" of {each.budget:,}" if each.budget else ""),
                moment(datetime.fromisoformat(each.started).timestamp()),
            ]
            for each in every[:_MOST_RUNS]
        ]
        table = Table(["Run", "Outcome", "Kind", "Tokens", "Started"], rows, ["Tokens", "Started"])
        older = [Prose("For older ones: leeboard runs")] if every[_MOST_RUNS:] else []
        return Page(
            title=str(self.store.path),
            verdict=_summary(every, asks),
            badge=Badge(count(len(every), "run")),
            detail=""
            if every
            else 'Start one, and it appears here: leeboard run "QUESTION" --model M',
            sections=[Section("Runs", [table, *older] if rows else [])],
        )


def _summary(every: Sequence[RunSummary], asks: int) -> str:
    if not every:
        return "There are no runs yet."
    working = sum(each.outcome == "running" for each in every)
    needs = count(asks, "question needs", "questions need") if asks else "Nothing needs"
    at_work = count(working, "run is", "runs are") if working else "no run is"
    return f"{needs} you, and {at_work} in progress."


def _version(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()
