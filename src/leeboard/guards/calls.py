"""One call's way through the core: opened, admitted, sent by a transport, and settled."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.resources import files

from leeboard.errors import LeeboardError
from leeboard.files.text import well_formed
from leeboard.guards.caps import is_official
from leeboard.guards.conversations import Conversation, reply_turn
from leeboard.guards.core import Core
from leeboard.guards.refusals import Refusal, Unbounded
from leeboard.guards.requests import Request
from leeboard.guards.turnstile import Place
from leeboard.models.base import Usage
from leeboard.models.faults import Complaint
from leeboard.models.wire import Json, dig
from leeboard.monitor.turns import Turn
from leeboard.runtime.account import UNBILLED
from leeboard.runtime.ledger import Quote

PATIENCE = 600.0
"""Seconds to wait for room before making do with what is free. The SDKs time out as late."""
MOST_REPAIRS = 8
SLACK = 4
"""llama-server may pass the cap to finish a character."""

_CUT_OFF = ("length", "max_tokens", "max_output_tokens")


class Call:
    """Making one, or admitting it, may raise `Refusal`. After either, `close` must follow."""

    def __init__(self, core: Core, request: Request) -> None:
        self._core = core
        self.request = self._asked = request
        self._conversation: Conversation | None = None
        self._place: Place | None = None
        self._changes: Json = {}
        self._repairs = 0
        if core.pid != os.getpid():
            raise Refusal(
                "refused",
                "a Guard cannot be shared with a forked process. Run the program under "
                "`leeboard guard`, which shares one budget among processes",
            )
        with self._refusals():
            core.catch_up()
            self._habits = core.habits[request.address, request.path, request.model]
            if request.endpoint.converses:
                self._follow()
            self._quote = self._price_up()

    def admit(self) -> bytes | None:
        """Wait for room. Returns the body to send, or None for the client's own."""
        woken = threading.Event()
        place = self._join(None, woken.set)
        patient = True
        while not self._try(place, patient):
            patient = woken.wait(PATIENCE)
            woken.clear()
        return self._body(place)

    async def admit_async(self) -> bytes | None:
        woken = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, woken.set)
        place = self._join(asyncio.current_task(), wake)
        patient = True
        while not self._try(place, patient):
            try:
                await asyncio.wait_for(woken.wait(), PATIENCE)
            except TimeoutError:
                patient = False
            woken.clear()
        return self._body(place)

    @property
    def hides_usage(self) -> bool:
        return "stream_options" in self._changes

    @property
    def is_limited(self) -> bool:
        return self._core.rules.limited

    def let_go(self, reply: Json) -> None:
        """The client has stopped reading. Its conversation goes on from what it saw."""
        assert self._place and self._place.hold
        tokens = self._place.hold.amount.tokens
        self._warily(partial(self._hear, self._turn(reply), reply.get("id"), tokens, False))

    def hand_over(self, thread: int | None, task: object) -> None:
        """Another thread or task now reads the reply, so the caller can wait for its bill."""
        assert self._place
        self._place.thread, self._place.task = thread, task

    def repair(self, complaint: Complaint) -> bool:
        """Whether to try again, because the server turned down what the guard had added."""
        request, place, habits = self.request, self._place, self._habits
        self._repairs += 1
        turned_down = complaint.cause in ("rejected", "too_long")
        if not turned_down or complaint.status not in (400, 413, 422):
            return False
        if self._repairs > MOST_REPAIRS:
            return False
        assert place and place.hold
        with self._core.lock:
            if not habits.learn_name(complaint, request, self._changes):
                ours = self._changes.keys() & set(request.endpoint.caps) and not request.caps
                cap = habits.smaller_cap(complaint, place.hold.cap) if ours else None
                if cap is None:
                    return False
                self._quote = replace(self._quote, cap=cap)
            billed = complaint.may_be_billed(request.host)
            self._core.turnstile.settle(place, None if billed else UNBILLED)
        return True

    def close(self, reply: Json | None = None, *, billed: bool = True) -> None:
        """Settle on the reply's usage. With none, the whole reservation stays charged."""
        with self._core.lock:
            self._core.soon(partial(self._close, reply or {}, billed))

    def abandon(self, reply: Json) -> None:
        """`close`, from anywhere."""
        self._warily(partial(self._close, reply, billed=True))

    def _warily(self, chore: Callable[[], None]) -> None:
        """The garbage collector closes streams, and may run while this thread holds the lock."""
        core = self._core

        def do(wait: bool) -> bool:
            if not core.lock.acquire(blocking=wait):
                return False
            try:
                if not core.closed:
                    core.catch_up()
                    chore()
            finally:
                core.lock.release()
            return True

        if not core.closed and core.pid == os.getpid() and not do(wait=False):
            threading.Thread(target=do, args=(True,), daemon=True).start()

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        core = self._core
        with core.lock:
            try:
                if core.closed:
                    raise Refusal("refused", "its guard has been closed")
                yield
            except (LeeboardError, RecursionError) as error:
                clause = "it is nested too deeply" if isinstance(error, RecursionError) else error
                refusal = error if isinstance(error, Refusal) else _refusal(str(clause))
                self._close({}, billed=False)
                core.refuse(refusal)
                raise refusal from None

    def _follow(self) -> None:
        core = self._core
        conversation, turns = core.conversations.take(self.request)
        self._conversation = conversation
        # What a prompt costs is billed with the reply.
        core.hear(conversation, [replace(turn, tokens=0) for turn in turns])
        if core.rules.on_loop == "warn":
            return
        core.catch_up()
        if (finding := conversation.trouble) and conversation.stopped is None:
            if core.rules.on_loop == "stop":
                evidence = core.privacy.finding(finding).evidence
                conversation.stopped = f"its conversation is stuck ({finding.kind}). {evidence}"
            elif not conversation.nudged:
                template = files("leeboard.guards").joinpath("nudge.txt").read_text("utf-8")
                nudged = self.request.with_remark(
                    template.strip().format(evidence=finding.evidence)
                )
                self.request, conversation.nudged = nudged or self.request, bool(nudged)
        if conversation.stopped:
            raise Refusal("stopped", conversation.stopped)

    def _price_up(self) -> Quote:
        core, request, habits = self._core, self.request, self._habits
        prompt, gaps = core.bills.bound(request)
        allowance = 0
        if gaps and core.rules.limited:
            if core.rules.allowance is None:
                raise Unbounded(gaps[0])
            allowance = core.rules.allowance
            core.note(
                "Calls with no bound were let through on the allowance. They are charged for the "
                "tokens that they report, and not for any fee that is not billed in tokens."
            )
        slack = request.predicted + (0 if is_official(request) else SLACK)
        return Quote(
            request.model_name,
            prompt + allowance,
            habits.ceiling(request),
            habits.least(request),
            core.pricing.worst(self._asked, allowance),
            slack if request.endpoint.caps else 0,
            request.replies,
        )

    def _join(self, task: object, wake: Callable[[], object]) -> Place:
        own_cap = bool(self.request.caps)
        self._place = Place(self._quote, self._habits, own_cap, threading.get_ident(), task, wake)
        with self._core.lock:
            self._core.turnstile.join(self._place)
        return self._place

    def _try(self, place: Place, patient: bool) -> bool:
        with self._refusals():
            admitted = self._core.turnstile.admit(place, patient=patient)
            if admitted:
                self._core.streak = None
            return admitted

    def _body(self, place: Place) -> bytes | None:
        assert place.hold
        request, habits, cap = self.request, self._habits, place.hold.cap
        capped = self._core.rules.limited and request.endpoint.caps
        with self._refusals():
            self._changes = request.changes(
                cap if capped else None,
                habits.cap_names(request),
                request.lacks_usage and "stream_options" not in habits.refused,
            )
            changed = self._changes or request is not self._asked
            return request.encode(self._changes) if changed else None

    def _close(self, reply: Json, billed: bool) -> None:
        core, place = self._core, self._place
        if place:
            core.turnstile.leave(place)
        if core.closed:
            return
        turn = self._turn(reply)
        usage = self.request.endpoint.usage(reply.get("usage"), turn.text if turn else "")
        usage = usage and core.pricing.bill(self._asked, usage, reply)
        charge = core.turnstile.settle(place, usage if billed else UNBILLED) if place else None
        if place and charge and usage:
            self._learn(place, usage, reply)
        is_whole = usage is not None and not _is_cut_off(reply)
        self._hear(turn, reply.get("id"), charge.tokens if charge else 0, is_whole)

    def _turn(self, reply: Json) -> Turn | None:
        return reply_turn(reply) if self.request.endpoint.converses and reply else None

    def _hear(self, turn: Turn | None, reply_id: object, tokens: int, is_whole: bool) -> None:
        core = self._core
        conversation, self._conversation = self._conversation, None
        if conversation is None:
            return
        if turn:
            core.hear(conversation, [replace(turn, tokens=tokens)])
            if turn.text.strip() and (core.answer is None or is_whole):
                core.answer = core.privacy.scrub(well_formed(turn.text))
        core.conversations.put_back(conversation, turn, reply_id)

    def _learn(self, place: Place, usage: Usage, reply: Json) -> None:
        assert place.hold
        core, request, quote = self._core, self.request, place.quote
        core.bills.learn(request, usage, reply, quote.prompt)
        self._habits.note(usage.output // quote.replies)
        lowered = place.hold.cap < quote.cap or not request.caps
        if core.rules.limited and lowered and _is_cut_off(reply):
            core.note("A reply was cut short at an output cap that the guard had set.")


def _refusal(message: str) -> Refusal:
    return Refusal("refused", message[:1].lower() + message[1:])


def _is_cut_off(reply: Json) -> bool:
    reason = dig(reply, "choices", 0, "finish_reason") or reply.get("stop_reason")
    return (reason or dig(reply, "incomplete_details", "reason")) in _CUT_OFF
