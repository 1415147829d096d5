"""The roles for a small model, which cannot quote reliably or write long JSON.

Code chooses the passage and its evidence, and so supplies both quotes. The model gives one verdict,
read from its logits, or rewrites one sentence. The thresholds were set on SmolLM2-1.7B.
"""

import json
import re
import tomllib
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

from leeboard.models.base import Field, Request
from leeboard.protocols.audit.case import Case, Rating, Reading
from leeboard.protocols.audit.passages import Passage, flat, sections
from leeboard.protocols.audit.results import CODE, THE_DRAFT, Objection
from leeboard.protocols.audit.retrieval import Excerpt, defined_term, terms
from leeboard.protocols.audit.revising import Job
from leeboard.protocols.audit.seats import Seat, Unusable, chat, gather
from leeboard.protocols.replies import find_json

FALSE_CLAIM = 0.5
SUSPECT_CLAIM = 0.35
"""For a definition, or a figure that its evidence lacks. The model is too lenient with both."""
BROKEN_RULE = 0.62
RELATED = 0.4
"""The share of a passage's terms that its evidence must hold."""
RESTATED = 0.7
RATED_CHARACTERS = 1200
_OBSCURE = "Does the text confuse the reader?"
_UNSOURCED = "Does the text make claims with no source?"
_FORBIDDING = (
    (r"(?:never|do not|don['’]t|(?:it )?(?:must|should) not) (.+)", r"Does the text \1?"),
    (r"(?:.*, )?(?:with no|no|without|avoid) (.+)", r"Does the text contain \1?"),
    (r"(\w+) no (.+)", r"Does the text \1 \2?"),
)


async def review_passages(seat: Seat, case: Case, *, rates: bool) -> Reading:
    checks, calls = seat.role.checks, list[Awaitable[Reading | None]]()
    places = [(at, each) for at, each in enumerate(case.passages) if each.kind != "heading"]
    if checks != "constraints":
        calls += [
            _check_claim(seat, passage, evidence)
            for place, passage in places
            if (evidence := _evidence(case, place))
        ]
    if checks != "sources":
        calls += [
            _check_rule(seat, passage, number, rule)
            for number, rule in case.judged.items()
            for _, passage in places
            if passage.kind == "sentence"
        ]
    if rates:
        parts = sections(case.draft, case.first_texts, RATED_CHARACTERS)
        calls += [_rate(seat, case, section) for section in parts]
    return Reading.of(await gather(calls))


async def rewrite_passages(seat: Seat, case: Case, jobs: Sequence[Job]) -> dict[int, str] | None:
    replies = await gather(_rewrite(seat, flat(case.texts[job.passage]), job) for job in jobs)
    if all(reply is None for reply in replies):
        return None
    return {job.passage: text for job, text in zip(jobs, replies, strict=True) if text}


def rule_question(rule: str) -> str:
    """A question to which yes means a breach. Small models lose track of a rule's negation."""
    for pattern, question in _FORBIDDING:
        if found := re.fullmatch(pattern, rule.rstrip("."), re.IGNORECASE):
            return re.sub(
                r"^(Does the text )(\w)", lambda m: m[1] + m[2].lower(), found.expand(question)
            )
    return f'Does the text break the rule "{rule}"?'


def _evidence(case: Case, place: int) -> Excerpt | None:
    """The source passage that bears most on this one, or else an earlier one that it restates."""
    text = case.passages[place].text
    if excerpt := case.library.closest(text, RELATED):
        return excerpt
    for hit in case.index.search(text, 3):
        other = case.passages[hit.place]
        if hit.place < place and hit.coverage >= RESTATED and other.kind == "sentence":
            return Excerpt(THE_DRAFT, flat(other.text))
    return None


async def _check_claim(seat: Seat, passage: Passage, evidence: Excerpt) -> Reading | None:
    strange = any(term[0].isdigit() for term in terms(passage.text) - terms(evidence.text))
    threshold = SUSPECT_CLAIM if strange or defined_term(passage.text) else FALSE_CLAIM
    chance = await _judge(seat, "claim", evidence.text, flat(passage.text))
    return _reading(seat, passage, evidence, chance, threshold)


async def _check_rule(seat: Seat, passage: Passage, number: int, rule: str) -> Reading | None:
    chance = await _judge(seat, "text", rule_question(rule), flat(passage.text))
    return _reading(seat, passage, Excerpt(f"constraint {number}", rule), chance, BROKEN_RULE)


def _reading(
    seat: Seat, passage: Passage, evidence: Excerpt, chance: float | None, threshold: float
) -> Reading | None:
    if chance is None:
        return None
    objection = Objection(
        role=seat.role.name,
        passage=passage.id,
        quote=flat(passage.text),
        against=evidence.source,
        evidence=evidence.text,
        why=f"The model scores this conflict {chance:.2f}.",
    )
    return Reading((objection,) if chance > threshold else ())


async def _rate(seat: Seat, case: Case, section: Sequence[Passage]) -> Reading | None:
    """Where there are sources, traceability is the share of sentences that code can trace."""
    text = flat(" ".join(passage.text for passage in section))
    sentences = [passage.text for passage in section if passage.kind != "heading"]
    obscure = await _judge(seat, "text", _OBSCURE, text)
    untraced: float | None
    if case.library.sources and sentences:
        untraced = sum(not case.library.closest(s, RELATED) for s in sentences) / len(sentences)
    else:
        untraced = await _judge(seat, "text", _UNSOURCED, text)
    if obscure is None or untraced is None:
        return None
    return Reading(ratings=(Rating(1 - obscure, 1 - untraced, len(text)),))


async def _judge(seat: Seat, name: str, *parts: str) -> float | None:
    """The chance of the faulty verdict. A served model gives the verdict alone, so 0 or 1."""
    prompt = _prompts()[name]
    sound, faulty = prompt["options"]

    def read(text: str) -> float:
        verdict = (find_json(text) or {}).get(prompt["field"], text)
        if isinstance(verdict, Mapping) and isinstance(verdict.get(faulty), int | float):
            return min(1.0, max(0.0, float(verdict[faulty])))
        if (word := str(verdict).strip(' ."\n').lower()) not in (sound, faulty):
            raise Unusable(f'"{prompt["field"]}" must be "{sound}" or "{faulty}"')
        return float(word == faulty)

    field = Field(
        prompt["field"], "choice" if seat.model.remote else "probabilities", (sound, faulty)
    )
    return await seat.ask([name, parts], _request(seat, prompt, parts, field, 24), read)


async def _rewrite(seat: Seat, text: str, job: Job) -> str | None:
    """The new wording, or "" where the model's is the same or is not to be trusted."""
    prompt = _prompts()["rewrite"]
    grounds = "\n".join(map(_ground, job.objections))
    tries = max(objection.tries for objection in job.objections)

    def read(reply: str) -> str:
        new = (find_json(reply) or {}).get(prompt["field"])
        if not isinstance(new, str):
            raise Unusable(f'it holds no "{prompt["field"]}" text')
        return flat(new)

    cap = 24 + (len(text.encode()) + len(grounds.encode())) // 3
    request = _request(seat, prompt, (grounds, text), Field(prompt["field"], "text"), cap)
    if tries:
        request = replace(request, temperature=0.7, seed=tries)
    new = await seat.ask(["rewrite", grounds, text, tries], request, read)
    if new is None:
        return None
    own = terms(new)
    invented = own - terms(text) - terms(grounds)
    sound = own & terms(text) and len(invented) * 4 <= len(own) and new not in job.refused
    figures_known = not any(term[0].isdigit() for term in invented)
    return new if sound and figures_known and new != text else ""


def _ground(objection: Objection) -> str:
    if not objection.against.startswith("constraint "):
        return f"Source: {objection.evidence}"
    return f"Rule: {objection.why if objection.role == CODE else objection.evidence}"


def _request(
    seat: Seat, prompt: Mapping[str, Any], parts: Sequence[str], field: Field, cap: int
) -> Request:
    examples = [
        (prompt["question"].format(*asked), json.dumps({field.name: answer}))
        for *asked, answer in prompt["examples"]
    ]
    system = f"{prompt['system']} {seat.role.brief}".strip()
    messages = chat(system, prompt["question"].format(*parts), examples)
    return Request(messages, cap, temperature=0, form=(field,))


@cache
def _prompts() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "prompts" / "narrow.toml").read_text("utf-8"))
