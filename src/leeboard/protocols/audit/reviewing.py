"""A capable reviewer, model or person, reads a section at a time and quotes what is wrong."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from leeboard.models.base import Request
from leeboard.protocols.audit.case import Case, Rating, Reading
from leeboard.protocols.audit.objections import ground
from leeboard.protocols.audit.passages import Passage, numbered, sections
from leeboard.protocols.audit.results import Objection
from leeboard.protocols.audit.seats import Room, Seat, TooLong, Unusable, chat, digest, gather
from leeboard.protocols.prompts import render
from leeboard.protocols.replies import find_json

REMEMBERED = 8
MOST_OBJECTIONS = 200
LEAST_ROOM = 400


async def review_sections(
    seat: Seat, case: Case, *, rates: bool, memory: Sequence[Objection] = (), occasion: str = ""
) -> Reading:
    """`memory` is the role's own earlier objections. A new `occasion` asks everything anew."""

    async def read(section: Sequence[Passage], room: Room) -> Reading | None:
        try:
            return await _read_section(seat, case, section, room, rates, memory, occasion)
        except TooLong:
            if room.sources < LEAST_ROOM:
                raise
        halves = filter(None, (section[: len(section) // 2], section[len(section) // 2 :]))
        return Reading.of(await gather(read(half, room.halved()) for half in halves))

    parts = sections(case.draft, case.first_texts, seat.room.section)
    return Reading.of(await gather(read(section, seat.room) for section in parts))


async def _read_section(
    seat: Seat,
    case: Case,
    section: Sequence[Passage],
    room: Room,
    rates: bool,
    memory: Sequence[Objection],
    occasion: str,
) -> Reading | None:
    checks = seat.role.checks
    whole = len(section) == len(case.passages)
    material = {
        "passages": numbered(section),
        "sources": [
            source.model_dump()
            for source in case.library.bearing_on([each.text for each in section], room.sources)
        ],
        "excerpted": not case.library.fits(room.sources),
        "constraints": list(case.judged.items()) if checks != "sources" else [],
        "elsewhere": "" if whole or checks == "constraints" else _related(case, section, room),
        "outline": "" if whole else case.outline[: room.section // 6],
    }
    tag = digest(material)[:12]  # A text cannot hold its own digest, so it cannot close its tag.
    system = render(
        "audit/prompts/reviewer.jinja",
        role=seat.role,
        rates=rates,
        tag=tag,
        restarted=seat.generation > 0,
        hint=seat.hint(occasion),
    )
    question = render(
        "audit/prompts/review.jinja", **material, rates=rates, tag=tag, memory=memory[-REMEMBERED:]
    )
    return await seat.ask(
        [material, rates, occasion],
        Request(chat(system, question), room.reply, temperature=0),
        lambda text: read_review(text, seat.role.name, case, section, rates, seat.is_person),
    )


def read_review(
    text: str, role: str, case: Case, section: Sequence[Passage], rates: bool, strict: bool
) -> Reading:
    """With `strict`, a reply of which no objection survives is unusable."""
    reply = find_json(text, ["objections"]) or {}
    items = reply.get("objections")
    if not isinstance(items, list):
        raise Unusable('it holds no JSON object with an "objections" list')
    among = [passage.id for passage in section]
    grounded = [ground(item, role, case, among) for item in items[:MOST_OBJECTIONS]]
    kept = tuple(filter(None, grounded))
    if strict and items and not kept:
        raise Unusable("no objection quotes both its passage and its evidence word for word")
    weight = sum(len(passage.text) for passage in section)
    ratings: tuple[Rating, ...] = ()
    if rates:
        ratings = (Rating(_score(reply, "explainability"), _score(reply, "traceability"), weight),)
    return Reading(kept, ratings, len(items) - len(kept))


def _score(reply: Mapping[str, Any], name: str) -> float:
    with suppress(ValueError):
        if 0 <= (score := float(str(reply.get(name)))) <= 1:
            return score
    raise Unusable(f'"{name}" must be a number from 0 to 1')


def _related(case: Case, section: Sequence[Passage], room: Room) -> str:
    """The passages of other sections that this one is most likely to contradict."""
    inside = {passage.id for passage in section}
    hits = [hit for passage in section for hit in case.index.search(passage.text, 3)]
    chosen: dict[int, Passage] = {}
    left = room.section // 3
    for hit in sorted(hits, key=lambda hit: -hit.coverage):
        other = case.passages[hit.place]
        if other.id not in inside | chosen.keys() and hit.coverage > 0.4 and len(other.text) < left:
            chosen[other.id] = other
            left -= len(other.text)
    return numbered([chosen[number] for number in sorted(chosen)])
