"""One call's way through the core: opened, admitted, sent by a transport, and settled."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import partial
from importlib.resources import files

from leeboard.errors import LeeboardError
from leeboard.guards.caps import is_official
from leeboard.guards.conversations import Conversation, reply_turn
from leeboard.guards.core import Core
from leeboard.guards.refusals import Refusal, Unbounded
from leeboard.guards.requests import Request
from leeboard.guards.turnstile import Place
from leeboard.models.base import Usage
from leeboard.models.faults import Complaint
from leeboard.models.prices import Price
from leeboard.models.wire import Json, dig, encodable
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

    def repair(self, complaint: Complaint) -> bool:
        """Whether to try again, because the server turned down what the guard had added."""
        request, place, habits = self.request, self._place, self._habits
        self._repairs += 1
        if complaint.status not in (400, 413, 422) or self._repairs > MOST_REPAIRS:
            return False
        assert place and place.hold
        with self._core.lock:
            if not habits.learn_name(complaint, request, self._changes):
                ours = self._changes.keys() & set(request.endpoint.caps) and not request.caps
                cap = habits.smaller_cap(complaint, place.hold.cap) if ours else None
                if cap is None:
                    return False
                self._quote = replace(self._quote, cap=cap)
            self._core.turnstile.settle(place, UNBILLED)
        return True

    def close(self, reply: Json | None = None, *, billed: bool = True) -> None:
        """Settle on the reply's usage. With none, the whole reservation stays charged."""
        with self._core.lock:
            self._core.soon(partial(self._close, reply or {}, billed))

    def abandon(self, reply: Json) -> None:
        """`close`, for the garbage collector, which may run while this thread holds the lock."""
        if self._core.closed or self._core.pid != os.getpid():
            return
        if self._core.lock.acquire(blocking=False):
            try:
                self._close(reply, billed=True)
            finally:
                self._core.lock.release()
        else:
            threading.Thread(target=self.close, args=(reply,), daemon=True).start()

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
        if gaps and core.rules.limited:
            if core.rules.allowance is None:
                raise Unbounded(gaps[0])
            prompt += core.rules.allowance
            core.note(
                "Calls with no bound were let through on the allowance. They are charged for the "
                "tokens that they report, and not for any fee that is not billed in tokens."
            )
        model = f"{request.endpoint.provider}:{request.model}"
        slack = request.predicted + (SLACK if not is_official(request) else 0)
        return Quote(
            model,
            prompt,
            habits.ceiling(request),
            habits.least(request),
            self._price(model),
            slack if request.endpoint.caps else 0,
            request.replies,
        )

    def _price(self, model: str) -> Price | None:
        rules, request = self._core.rules, self.request
        price = self._core.account.price(model, request.address + request.path)
        if price is None or {model, request.model} & set(rules.prices or ()):
            return price
        tier = request.body.get("service_tier") or request.body.get("speed")
        if "fast" in (tier, request.body.get("speed")) or tier == "priority":
            problem = f"the listed price of {model} does not cover its fast or priority tier"
            if rules.limits.cost is not None:
                raise Refusal("refused", f"{problem}. Give one with --price {model}=IN,OUT")
            self._core.note(f"The cost is too low: {problem}.")
        if request.endpoint.provider == "anthropic":
            regional = request.body.get("inference_geo") not in (None, "global")
            return _dearer(price, Decimal("1.1" if regional else 1), self._asked.caches_for_an_hour)
        return price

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
        self._changes = request.changes(
            cap if capped else None,
            habits.cap_names(request, cap),
            request.lacks_usage and "stream_options" not in habits.refused,
        )
        changed = self._changes or request is not self._asked
        return request.encode(self._changes) if changed else None

    def _close(self, reply: Json, billed: bool) -> None:
        core, place = self._core, self._place
        conversation, self._conversation = self._conversation, None
        if place:
            core.turnstile.leave(place)
        if core.closed:
            return
        turn = reply_turn(reply) if self.request.endpoint.converses and reply else None
        usage = self.request.endpoint.usage(reply.get("usage"), turn.text if turn else "")
        charge = core.turnstile.settle(place, usage if billed else UNBILLED) if place else None
        if place and charge and usage:
            self._learn(place, usage, reply)
        if conversation is None:
            return
        if turn and charge:
            core.hear(conversation, [replace(turn, tokens=charge.tokens)])
            if turn.text.strip() and (core.answer is None or (usage and not _is_cut_off(reply))):
                core.answer = encodable(turn.text)
        core.conversations.put_back(conversation, turn, reply.get("id"))

    def _learn(self, place: Place, usage: Usage, reply: Json) -> None:
        assert place.hold
        core, request, quote = self._core, self.request, place.quote
        core.bills.learn(request, usage, reply, quote.prompt)
        self._habits.note(usage.output // quote.replies)
        if core.rules.limited and usage.output > place.hold.worst.output:
            self._habits.ignores_cap = True
        lowered = place.hold.cap < quote.cap or not request.caps
        if core.rules.limited and lowered and _is_cut_off(reply):
            core.note("A reply was cut short at an output cap that the guard had set.")


def _refusal(message: str) -> Refusal:
    return Refusal("refused", message[:1].lower() + message[1:])


def _is_cut_off(reply: Json) -> bool:
    reason = dig(reply, "choices", 0, "finish_reason") or reply.get("stop_reason")
    return (reason or dig(reply, "incomplete_details", "reason")) in _CUT_OFF


def _dearer(price: Price, factor: Decimal, hour_cache: bool) -> Price:
    """Anthropic charges more in a chosen region, and twice the input to cache for an hour."""
    return replace(
        price,
        input=price.input * factor,
        output=price.output * factor,
        cache_read=price.cache_read * factor,
        cache_write=(2 * price.input if hour_cache else price.cache_write) * factor,
        tiers=tuple((start, _dearer(tier, factor, hour_cache)) for start, tier in price.tiers),
    )
