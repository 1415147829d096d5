"""Putting one answer to a verifier: a known value, a function, a command or a model."""

import asyncio
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from leeboard.errors import LeeboardError
from leeboard.files.text import well_formed
from leeboard.models.base import Field, Message, Request
from leeboard.models.callables import call_function
from leeboard.protocols.consensus.beliefs import read_number
from leeboard.protocols.consensus.prompting import LONGEST_REASON
from leeboard.protocols.consensus.records import Round, Verdict
from leeboard.protocols.consensus.speaking import REASON
from leeboard.protocols.consensus.spec import VerifierSpec
from leeboard.protocols.consensus.team import Team
from leeboard.protocols.prompts import render
from leeboard.protocols.replies import find_json
from leeboard.runtime.commands import run_command
from leeboard.runtime.halts import CallFailed

KEYS = ("ok", "value", "error", "direction")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


async def check(team: Team, verifier: VerifierSpec, played: Round) -> Verdict:
    """The verdict on a round's answer. Each answer is checked once, in any number of sittings."""
    digest = hashlib.sha256(json.dumps(played.answer).encode()).hexdigest()[:24]
    if team.runtime.recall("verdict", digest) is None:
        try:
            said = await _ask(team, verifier, played.answer, f"verify/{digest}")
            fields = _read(team, said, played.answer)
        except TimeoutError:
            fields = {"reason": f"it gave no verdict within {verifier.timeout:g} s"}
        except (ValueError, CallFailed) as error:
            if isinstance(error, CallFailed) and error.fault == "setup":
                raise LeeboardError(str(error)) from error
            fields = {"reason": str(error).rstrip(".")}
        team.runtime.record("verdict", digest, fields)
    fields = team.runtime.recall("verdict", digest)
    return Verdict(round=played.number, answer=played.answer, **fields)


async def _ask(team: Team, verifier: VerifierSpec, answer: Any, key: str) -> Any:
    if verifier.model:
        return await _ask_model(team, verifier, verifier.model, answer, key)
    async with asyncio.timeout(verifier.timeout):
        if verifier.function:
            try:
                return await call_function(team.runtime.functions[verifier.function], answer)
            except Exception as error:
                raise ValueError(f"it raised {error!r:.300}") from error
        if verifier.command:
            return await _ask_command(verifier, {"question": team.spec.question, "answer": answer})
    return {"value": verifier.value}


async def _ask_command(verifier: VerifierSpec, given: Mapping[str, Any]) -> Any:
    try:
        done = await run_command(verifier.command, json.dumps(given) + "\n", verifier.folder)
    except OSError as error:
        raise ValueError(f"it could not be started ({error})") from error
    # An uncaught Python exception also exits with 1, and is no verdict on the answer.
    crashed = "Traceback (most recent call last)" in done.errors and not done.output.strip()
    if done.status not in (0, 1) or (done.status == 1 and crashed):
        last_line = done.errors.strip().rpartition("\n")[2][-200:]
        raise ValueError(f"it exited with status {done.status}: {last_line}".rstrip(": "))
    reason = (done.output.strip() or done.errors.strip())[-LONGEST_REASON:]
    return find_json(done.output, KEYS) or {"ok": done.status == 0, "reason": reason}


async def _ask_model(team: Team, verifier: VerifierSpec, name: str, answer: Any, key: str) -> Any:
    spec = team.spec
    field, shape = Field("ok", "choice", ("true", "false")), '"ok": <true or false>'
    if spec.answer == "number":
        field, shape = Field("value", "number"), '"value": <the right number>'
    elif spec.answer == "choice":
        field = Field("value", "choice", spec.options)
        shape = f'"value": <the right one of {json.dumps(spec.options, ensure_ascii=False)}>'
    prompt = render(
        "consensus/check.jinja",
        question=spec.question,
        answer=json.dumps(answer, ensure_ascii=False),
        evidence=verifier.evidence,
        shape=shape,
    )
    model = await team.runtime.model(name)
    for attempt, cap in enumerate((spec.max_tokens, 4 * spec.max_tokens)):
        again = "\nYour last reply held no such JSON object." if attempt else ""
        messages = (Message("user", prompt + again),)
        request = Request(messages, cap, 0.0, spec.seed, (REASON, field), insist=attempt > 0)
        reply = await team.runtime.call(f"{key}/{attempt}", model, request, "verifier")
        if said := find_json(reply.text, KEYS):
            return said
        if (word := reply.text.strip(" \n.").lower()) in _TRUTHS:
            return _TRUTHS[word]
    raise ValueError(f"{name} gave no verdict in JSON")


def _read(team: Team, said: Any, answer: Any) -> dict[str, Any]:
    """A verdict's fields, from True, False or a mapping with some of `KEYS` and a reason."""
    if getattr(said, "shape", None) == ():
        said = said.item()  # A numpy comparison.
    if isinstance(said, bool):
        return {"ok": said}
    if not isinstance(said, Mapping) or all(said.get(key) is None for key in KEYS):
        raise ValueError(f"it gave {said!r:.80}, not true, false or an object with one of {KEYS}")
    is_number, target = team.spec.answer == "number", None
    if said.get("value") is not None:
        target = team.answers.read(said["value"])
    elif said.get("error") is not None:
        if not is_number or isinstance(said["error"], str):
            raise ValueError(f"it reported the error {said['error']!r:.200}")
        target = answer - read_number(said["error"])
    direction = said.get("direction") if is_number else None
    if direction not in (None, "higher", "lower"):
        raise ValueError(f'its direction was {direction!r:.80}, not "higher" or "lower"')
    ok = said.get("ok")
    if ok is None:
        ok = target is not None and team.answers.matches(answer, target)
    elif (ok := _TRUTHS.get(str(ok).lower())) is None:
        raise ValueError('its "ok" was neither true nor false')
    reason = well_formed(str(said.get("reason") or "")[:LONGEST_REASON])
    return {"ok": ok, "target": target, "direction": direction, "reason": reason}
