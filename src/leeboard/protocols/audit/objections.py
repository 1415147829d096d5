"""Holding objections to their quotes, and following them from pass to pass."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from leeboard.protocols.audit.case import Case
from leeboard.protocols.audit.passages import flat
from leeboard.protocols.audit.results import CODE, THE_DRAFT, Objection, Pass, State

_SAME = str.maketrans('‘’“”"–—−‐‑', "'''''-----", "*_`\u00ad")
_ELLIPSIS = re.compile(r"\[?\.{3}\]?")


def quotes(quote: str, text: str) -> bool:
    """Whether the text holds these whole words, whatever their case, spacing and quote marks.

    An ellipsis may stand for words left out.
    """
    parts = [part.strip(" '.,;:") for part in _ELLIPSIS.split(_plain(quote))]
    plain, at = _plain(text), 0
    for part in filter(None, parts):
        edge = r"[^\W\u3040-\u9fff]"
        if (at := plain.find(part, at)) < 0:  # Far quicker than the pattern over a long source.
            return False
        found = re.compile(rf"(?<!{edge}){re.escape(part)}(?!{edge})").search(plain, at)
        if found is None:
            return False
        at = found.end()
    return any(parts)


def ground(item: object, role: str, case: Case, among: Collection[int]) -> Objection | None:
    """The objection in a reviewer's JSON, if both of its quotes are really there."""
    if not isinstance(item, Mapping):
        return None
    given = {str(name).lower(): value for name, value in item.items()}
    quote, evidence = (flat(str(given.get(name) or "")) for name in ("quote", "evidence"))
    passage = _quoted_passage(quote, passage_number(given.get("passage")), case, among)
    if passage is None:
        return None
    broken = _broken(evidence, flat(str(given.get("against") or "")), passage, case)
    if broken is None:
        return None
    why = flat(str(given.get("why") or ""))[:600]
    return Objection(
        role=role, passage=passage, quote=quote, against=broken[0], evidence=broken[1], why=why
    )


def passage_number(value: Any) -> int | None:
    found = re.search(r"\d{1,9}", str(value))
    return int(found[0]) if found else None


def identity(objection: Objection) -> tuple[object, ...]:
    """The same complaint, however it is worded this time."""
    whole = objection.quote if objection.passage is None else ""
    return objection.role, objection.passage, objection.against, whole


def merged(objections: Iterable[Objection]) -> list[Objection]:
    kept: dict[tuple[object, ...], Objection] = {}
    for objection in objections:
        first = kept.setdefault(identity(objection), objection)
        if objection.why not in first.why:
            kept[identity(objection)] = first.model_copy(
                update={"why": f"{first.why} {objection.why}"}
            )
    return list(kept.values())


def track(
    history: Sequence[Pass],
    case: Case,
    raised: Iterable[Objection],
    *,
    tried: Collection[int] = (),
    unread: Collection[str] = (),
    restarted: Collection[str] = (),
) -> tuple[Objection, ...]:
    """Every objection so far in its new state, given those `raised` against this draft."""
    fresh = {identity(objection): objection for objection in merged(raised)}
    tracked = []
    for old in history[-1].objections if history else ():
        again = fresh.pop(identity(old), None)
        untouched = _untouched(old, history, case)
        state: State = "fixed"
        if old.state == "overruled" or (again and again.state == "overruled"):
            state = "overruled"
        elif old.role in restarted and old.stands and untouched and not again:
            state = "overruled"  # Only the drifted role ever thought so.
        elif again or untouched or (old.stands and old.role in unread):
            state = old.state if old.stands else "came_back"
        kept = {"id": old.id, "raised": old.raised, "tries": old.tries + (old.id in tried)}
        tracked.append((again or old).model_copy(update=kept | {"state": state}))
    for new in fresh.values():
        tracked.append(new.model_copy(update={"id": len(tracked) + 1, "raised": len(history) + 1}))
    return tuple(tracked)


def _untouched(objection: Objection, history: Sequence[Pass], case: Case) -> bool:
    """Whether it once stood against these very words. A reviewer's silence then fixes nothing."""
    if objection.role == CODE or objection.passage is None:
        return False
    if objection.against == THE_DRAFT and not quotes(objection.evidence, case.prose):
        return False
    return any(
        each.objections[objection.id - 1].stands
        and each.draft.wording(objection.passage) == case.texts[objection.passage]
        for each in history[objection.raised - 1 :]
    )


@lru_cache(maxsize=64)  # Every quote is looked for in the same few long texts.
def _plain(text: str) -> str:
    return flat(unicodedata.normalize("NFKC", text).translate(_SAME).casefold())


def _quoted_passage(
    quote: str, named: int | None, case: Case, among: Collection[int]
) -> int | None:
    """Models miscount more often than they misquote, so the quote decides."""
    quote = re.sub(r"^\[\d+\] (?:# )?", "", quote)
    holding = [number for number in among if quotes(quote, case.texts[number])]
    if named in holding:
        return named
    if len(holding) == 1:
        return holding[0]
    if holding or named is None or named not in among:
        return None
    # A quote may run on into the next passage.
    before, after = (case.texts.get(named + side, "") for side in (-1, 1))
    return named if quotes(quote, f"{before} {case.texts[named]} {after}") else None


def _broken(evidence: str, against: str, passage: int, case: Case) -> tuple[str, str] | None:
    """What the evidence is a quote from, and its words."""
    constraints = {f"constraint {number}": text for number, text in case.judged.items()}
    if not evidence and against.lower() in constraints:
        return against.lower(), constraints[against.lower()]
    places = {source.name: source.text for source in case.library.sources} | constraints
    evidence = re.sub(r"(?i)^(?:\[\d+\]|constraint \d+:) ", "", evidence)
    if not quotes(evidence, case.texts[passage]):  # A passage is no evidence against itself.
        places[THE_DRAFT] = case.prose
    for name in sorted(places, key=lambda name: name.lower() != against.lower()):
        if quotes(evidence, places[name]):
            return name, constraints.get(name, evidence)
    return None
