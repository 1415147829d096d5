"""The page of a run that is mostly its conversations: a duet, or a guarded program."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from leeboard.monitor.turns import Finding, Turn
from leeboard.reports.collection import talks_page
from leeboard.reports.page import Page, Section
from leeboard.reports.spending import spend_charts
from leeboard.reports.subject import Subject
from leeboard.reports.talks import Episode, Talk, read_talk
from leeboard.reports.wording import clip
from leeboard.runtime.transcript import run_turns

_ACTIONS = {
    "warn": "The guard warned of the {kind} here.",
    "nudge": "The guard nudged the agent here.",
    "stop": "The guard stopped this conversation here.",
}


def view(subject: Subject) -> Page:
    result = subject.result
    page = talks_page(
        subject.title,
        _talks(subject),
        subject.embedder,
        subject.anchor,
        subject.room,
        subject.address,
    )
    spend = Section("Spend", spend_charts(subject.store, result))
    if page is None:
        verdict = f"There is no conversation to show{' yet' * (result.outcome == 'running')}."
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
    # One reading for all conversations, of which a guarded program may have thousands.
    spoken: dict[str, list[Turn]] = defaultdict(list)
    for event, turn in zip(store.events(run, "turn"), run_turns(store, run), strict=False):
        spoken[event.data["conversation"]].append(turn)
    for place, (name, turns) in enumerate(spoken.items()):
        opening = next((turn.text for turn in turns if turn.role != "system"), "")
        title = f"[{name or 1}] {clip(' '.join(opening[:400].split()), 100)}"
        if subject.keep(place, title):
            talk = _as_found_live(
                read_talk(title, turns, subject.embedder), events["finding", name]
            )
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
