"""The page of a run that is mostly its conversations: a duet, or a guarded program."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from leeboard.monitor.turns import Finding, Turn
from leeboard.reports.collection import talks_page
from leeboard.reports.page import Page, Section
from leeboard.reports.spending import spend_charts
from leeboard.reports.subject import Subject
from leeboard.reports.talks import Episode, Talk, read_talk
from leeboard.runtime.transcript import turn_of
from leeboard.wording import clip, one_line

_NEAR = 0.25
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
        subject.embeddings,
        subject.anchor,
        subject.room,
        subject.address,
    )
    # The heading gives the spend. It earns a figure here only as it nears a limit.
    near = result.tokens > _NEAR * (result.budget or math.inf) or result.max_cost
    spend = Section("Spend", spend_charts(subject.store, result) if near else [])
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
    wasted: dict[str, dict[int, int]] = defaultdict(dict)
    for final in subject.result.to_json().get("findings", ()):
        wasted[final["conversation"]][final["detected"]] = final["wasted_tokens"]
    # One reading for all conversations, of which a guarded program may have thousands.
    spoken: dict[str, list[Turn]] = defaultdict(list)
    for event in store.events(run, "turn"):
        turn = turn_of(event)
        spoken[event.data["conversation"]].append(turn)
    for place, (name, turns) in enumerate(spoken.items()):
        opening = next((turn.text for turn in turns if turn.role != "system"), "")
        title = f"[{name or 1}] {one_line(opening)}"
        if subject.keep(place, title):
            talk = read_talk(title, turns, subject.embeddings)
            talk = _as_found_live(talk, events["finding", name], wasted[name])
            yield _with_interventions(talk, events["intervention", name])


def _as_found_live(talk: Talk, found: Sequence[Any], wasted: Mapping[int, int]) -> Talk:
    """What the run found and acted on stands, though its text may be hidden or the monitor newer.

    Reading it again only tells how long each episode lasted, and what one still open has wasted.
    """
    wasted = {each.detected: each.wasted_tokens for each in talk.findings} | dict(wasted)
    findings, episodes, asides = [], [], {}
    for each in found:
        kind, onset, detected = each["kind"], each["onset"], each["detected"]
        waste = wasted.get(detected, each["wasted_tokens"])
        evidence, advice = each["evidence"], each.get("advice", "")
        findings.append(Finding(kind, onset, detected, waste, evidence, advice=advice))
        ends = (e.last for e in talk.episodes if e.first <= detected <= e.last)
        episodes.append(Episode(kind, onset, max(ends, default=detected)))
        if each.get("action") in _ACTIONS:
            asides[detected + 1] = _ACTIONS[each["action"]].format(kind=kind)
    notes = []
    if talk.main and not found:
        notes.append(f"Read again now, it shows more than was found live: {talk.main.evidence}")
    return replace(talk, findings=findings, episodes=episodes, asides=asides, notes=notes)


def _with_interventions(talk: Talk, interventions: Sequence[Any]) -> Talk:
    asides = dict(talk.asides)
    for each in interventions:
        text = each.get("text") or ""
        heard = "" if text in each["summary"] else f" The next speaker heard: “{clip(text, 300)}”"
        asides[each["turn"]] = f"Intervention ({each['name']}): {each['summary']}{heard}"
    rewound = frozenset(turn for each in interventions for turn in each.get("dropped", ()))
    return replace(talk, asides=asides, rewound=rewound)
