"""The page of any stored run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from leeboard.protocols.registry import can_resume
from leeboard.reports import audit, consensus, exchanges, sweep
from leeboard.reports.page import Badge, Fold, Link, Page, Section, Table
from leeboard.reports.spending import spend_facts
from leeboard.reports.subject import Subject
from leeboard.runtime.results import Result
from leeboard.wording import listed, moment

VIEWS: dict[str, Callable[[Subject], Page]] = {
    "run": consensus.view,
    "audit": audit.view,
    "sweep": sweep.view,
}
"""Any other kind is shown by its conversations and its spend."""


def run_page(subject: Subject) -> Page:
    """Its kind's view, with what every run has: its id, date, spend and notes."""
    result = subject.result
    stored = subject.store.find(result.run)
    page = VIEWS.get(stored.kind, exchanges.view)(subject)
    origin = [f"leeboard {stored.kind}", stored.id, moment(stored.created), page.origin]
    return replace(
        page,
        origin=" · ".join(filter(None, origin)),
        facts=[*page.facts, *spend_facts(result)],
        notes=list(
            dict.fromkeys([*_remarks(result, bool(subject.address)), *page.notes, *result.notes])
        ),
    )


def side_by_side(pages: Sequence[Page]) -> Page:
    """Several reports in one: a table of their verdicts, and each in full."""
    rows: list[list[str | Badge | Link]] = [
        [Link(page.title, f"#part-{at}"), page.badge, page.verdict] for at, page in enumerate(pages)
    ]
    folds = [Fold(f"part-{at}", page.title, [page], page.badge) for at, page in enumerate(pages)]
    good = sum(page.badge.tone == "good" for page in pages)
    return Page(
        title=listed(list(dict.fromkeys(page.title for page in pages)), 2),
        verdict=f"{good} of these {len(pages)} ended well.",
        badge=Badge(f"{len(pages)} reports", "good" if good == len(pages) else "warn"),
        sections=[
            Section("", [Table(["Report", "Outcome", "Verdict"], rows)]),
            Section("In full", folds),
        ],
    )


def _remarks(result: Result, in_console: bool) -> list[str]:
    remarks = []
    if result.unconfirmed_tokens and result.outcome != "running":
        remarks.append(
            f"Calls that reported no usage are counted at their worst case, which makes "
            f"{result.unconfirmed_tokens:,} of these tokens. The true figure may be far lower."
        )
    step = {
        "waiting": "" if in_console else f"inbox {result.run}",
        "interrupted": f"resume {result.run}",
        "failed": f"resume {result.run}",
        "out_of_budget": f"resume {result.run} with a larger --budget or --max-cost",
    }.get(result.outcome)
    if step and can_resume(result.kind):
        remarks.append(f"To go on: leeboard {step}")
    return remarks
