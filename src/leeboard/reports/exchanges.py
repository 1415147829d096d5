"""The page of a run that is mostly its conversations: a duet, or a guarded program."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from leeboard.monitor.turns import Finding
from leeboard.reports.collection import talks_page
from leeboard.reports.page import Page, Section
from leeboard.reports.spending import spend_charts
from leeboard.reports.subject import Subject
from leeboard.reports.talks import Episode, Talk, read_talk
from leeboard.reports.wording import clip
from leeboard.runtime.transcript import run_conversations, run_turns

_ACTIONS = {
    "warn": "The guard warned of the {kind} here.",
    "nudge": "The guard nudged the agent here.",
    "stop": "The guard stopped this conversation here.",
}


def view(subject: Subject) -> Page:
    result = subject.result
    page = talks_page(
        subject.title, _talks(subject), subject.embedder, subject.anchor, subject.room
    )
    spend = Section("Spend", spend_charts(subject.store, result))
    if page is None:
        verdict = (
            "Nothing has been said yet." if result.outcome == "running" else "Nothing was said."
        )
        return Page(subject.title, verdict, subject.badge, result.reason, sections=[spend])
    *above, text = page.sections
    return replace(
        page,
        title=subject.title,
        badge=page.badge if result.outcome == "finished" else subject.badge,
        detail=result.reason,
        facts=[fact for fact in page.facts if fact.name != "Tokens"],
        sections=[*above, spend, text],
    )


def _talks(subject: Subject) -> Iterator[Talk]:
    store, run = subject.store, subject.result.run
    events: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for event in store.events(run, "intervention", "finding"):
        events[event.type, event.data["conversation"]].append(event.data)
    for name in run_conversations(store, run):
        talk = read_talk(f"conversation {name}", run_turns(store, run, name), subject.embedder)
        if talk.turns[0].speaker == "seed":
            talk = replace(talk, name=f"{name}. {clip(talk.turns[0].text, 120)}")
        talk = _as_found_live(talk, events["finding", name])
        yield _with_interventions(talk, events["intervention", name])


def _as_found_live(talk: Talk, found: Sequence[Any]) -> Talk:
    """What the run acted on stands, even where its text was not stored and cannot be read again."""
    asides = {
        each["detected"] + 1: _ACTIONS[each["action"]].format(kind=each["kind"])
        for each in found
        if each.get("action") in _ACTIONS
    }
    marks = talk.marks
    unseen = [
        Finding(**{name: each[name] for name in Finding.__dataclass_fields__ if name in each})
        for each in found
        if each["detected"] not in marks
    ]
    episodes = [Episode(each.kind, each.onset, each.detected) for each in unseen]
    return replace(
        talk,
        findings=[*talk.findings, *unseen],
        episodes=[*talk.episodes, *episodes],
        asides=asides,
    )


def _with_interventions(talk: Talk, interventions: Sequence[Any]) -> Talk:
    asides = dict(talk.asides)
    for each in interventions:
        heard = f" The next speaker heard: “{clip(each['text'], 300)}”" if each.get("text") else ""
        asides[each["turn"]] = f"Intervention ({each['name']}): {each['summary']}{heard}"
    rewound = frozenset(turn for each in interventions for turn in each.get("dropped", ()))
    return replace(talk, asides=asides, rewound=rewound)
