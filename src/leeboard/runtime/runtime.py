"""The one door. Every call is reserved, journaled, made and settled here, and replayed after."""

import asyncio
import hashlib
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

from leeboard.files.text import well_formed
from leeboard.models.base import Model, ModelError, Reply, Request, Usage
from leeboard.models.bounds import TOKENS_PER_MESSAGE, text_bound
from leeboard.models.callables import CallableModel
from leeboard.models.human import HumanModel
from leeboard.models.prices import FREE, Price
from leeboard.models.registry import make_model
from leeboard.monitor.turns import Turn
from leeboard.runtime.account import UNBILLED, Account
from leeboard.runtime.halts import CallFailed, Halt, Waiting
from leeboard.runtime.ledger import NOTHING, Amount, Quote
from leeboard.runtime.pacing import Pace
from leeboard.runtime.people import AskKind
from leeboard.runtime.results import Result
from leeboard.runtime.retries import pause_before_retry
from leeboard.runtime.settings import Settings
from leeboard.runtime.transcript import turn_json

T = TypeVar("T")

LEAST_CAP = 96
"""A budget's last call may have its output cap lowered this far, but no further."""
_NOTICED_MARKUP = Decimal("1.000001")
_UNREPLAYED = ("start", "price", "note", "standing", "end")


@dataclass(frozen=True, slots=True)
class Answered:
    """A reply, and the input and output tokens charged for it."""

    text: str
    cut_off: bool
    charged: Usage


class Runtime:
    """What a protocol sees. Keys name a step within a run and must not depend on timing."""

    def __init__(
        self,
        account: Account,
        settings: Settings,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        progress: Callable[[Any], object] | None = None,
    ) -> None:
        self.account = account
        self.settings = settings
        self.functions = functions or {}
        self.latest: Result | None = None
        self.make_model = make_model
        """A sweep replaces this, to have its calls made on other machines."""
        self._progress = progress
        self._models: dict[tuple[str, str | None], Model] = {}
        self._prices: dict[Model, Price | None] = {}
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._pace = Pace(settings.requests_per_minute, settings.tokens_per_minute)
        self._not_before: dict[Model, float] = {}
        self._prefix_tokens: dict[tuple[Model, int], int] = {}
        self._journal: dict[tuple[str, str], Any] = {}
        self._texts: set[str] = set()
        self._tries: Counter[str] = Counter()
        self._replies: dict[str, Answered] = {}
        self._load()

    async def model(self, name: str, base_url: str | None = None) -> Model:
        """The model of this name, ready for calls."""
        if (name, base_url) not in self._models:
            url = base_url or self.settings.address_for(name)
            model = (
                CallableModel(name, self.functions[name])
                if name in self.functions
                else self.make_model(name, url, self.settings.timeout)
            )
            self._prices[model] = self.account.price(name, url, FREE if model.free else None)
            await model.open()
            self._models[name, base_url] = model
            if name.startswith("sim:"):
                self.note("This run used simulated agents: it says nothing about real models.")
        return self._models[name, base_url]

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()

    async def call(self, key: str, model: Model, request: Request, speaker: str) -> Answered:
        """The reply under this key: journaled, else called for. Raises a `Halt` without one."""
        if isinstance(model, HumanModel):
            prompt = "\n\n".join(message.content for message in request.messages)
            return Answered(self.ask(key, model.person, prompt), False, UNBILLED)
        faults: list[ModelError] = []
        while key not in self._replies:
            try:
                async with self._slots:
                    if (wait := self._not_before.get(model, 0) - time.monotonic()) > 0:
                        await asyncio.sleep(wait)
                    self._replies[key] = await self._try(key, model, request, speaker)
            except ModelError as error:
                faults.append(error)
                pause = pause_before_retry(faults, random.random())
                if pause is None:
                    raise CallFailed(error.fault, str(error)) from error
                if error.fault == "rate_limit":
                    resumes = max(self._not_before.get(model, 0), time.monotonic() + pause)
                    self._not_before[model] = resumes
                await asyncio.sleep(pause)
        return self._replies[key]

    def ask(self, key: str, person: str, text: str, kind: AskKind = "reply") -> str:
        """A person's answer. Until there is one, the question is journaled and the run waits."""
        if answer := self.recall("answer", key):
            return str(answer["text"])
        self.record("ask", key, {"kind": kind, "person": person, "text": text})
        raise Waiting(f"it needs a {kind} from {person}")

    def recall(self, type: str, key: str) -> Any:
        """What `record` journaled under this type and key, in any sitting, or None."""
        return self._journal.get((type, key))

    def record(self, type: str, key: str, data: object) -> None:
        """Journal JSON data, unless something stands under this type and key already.

        Record whatever hangs on timing, on the budget or on a policy that may change, and recall
        it before working it out again: replay then takes the same path in any later release.
        """
        if (type, key) not in self._journal:
            self.account.record(type, key, data)
            self._journal[type, key] = data

    def record_turn(self, key: str, turn: Turn) -> None:
        """Add to the conversation that `check` and `report` see."""
        self.record("turn", key, turn_json(turn))

    def forget(self, keys: list[str]) -> None:
        """Free the memory of calls that will not be asked for again, here or after a resumption."""
        self.account.record("forget", "", keys)
        self._drop(keys)

    def note(self, text: str) -> None:
        self.account.note(text)

    def stand(self, result: Result) -> None:
        """Publish the best result so far."""
        self.announce(self.account.stand(result))

    def announce(self, result: Result) -> None:
        """Tell whoever is watching, without journaling."""
        self.latest = self.account.stamp(result)
        if self._progress:
            self._progress(self.latest)

    def amount(self, model: Model, prompt: int, reply: int) -> Amount:
        """What a call of this size would be charged."""
        price, usage = self._prices[model], Usage(prompt, reply)
        return Amount(usage.total, price.cost(usage) if price else Decimal(0))

    def least_amount(self, model: Model, request: Request) -> Amount:
        """What must be left for this call to be made at all."""
        if isinstance(model, HumanModel):
            return NOTHING
        quote = self.quote(model, request)
        return self.amount(model, quote.prompt, min(quote.cap, quote.least_cap) + quote.slack)

    def can_pay(self, amount: Amount) -> bool:
        return self.account.ledger.can_pay(amount)

    def quote(self, model: Model, request: Request) -> Quote:
        prompt = model.prompt_bound(request)
        # A prompt that differs from a billed one only in its last message can cost no more than
        # that bill plus the new message. This is far tighter than bytes for long private notes.
        earlier = self._prefix_tokens.get(_prefix(model, request))
        if earlier and not request.insist:
            last = text_bound(request.messages[-1].content) + 2 * TOKENS_PER_MESSAGE
            prompt = min(prompt, earlier + last)
        price = self._prices[model]
        return Quote(model.name, prompt, request.max_tokens, LEAST_CAP, price, model.output_slack)

    async def _try(self, key: str, model: Model, request: Request, speaker: str) -> Answered:
        attempt = f"{key}#{self._tries[key]}"
        prompt = [[message.role, self._keep(message.content)] for message in request.messages]
        quote = self.quote(model, request)
        reserve = partial(self.account.reserve, attempt, quote, speaker=speaker, prompt=prompt)
        hold = await self._pace.admit(attempt, quote, reserve)
        self._tries[key] += 1
        try:
            reply = await self._complete(model, replace(request, max_tokens=hold.cap))
        except ModelError as error:
            usage = None if error.may_be_billed else UNBILLED
            charge = self.account.settle(attempt, hold, usage, fault=error.fault, error=str(error))
            self._pace.settle(attempt, charge.tokens)
            raise
        except BaseException:
            self.account.settle(attempt, hold, None, fault="interrupted")
            raise
        text = well_formed(reply.text)
        charged = reply.usage or hold.worst
        kept = {"text": text, "cut_off": reply.cut_off, "charged": [charged.input, charged.output]}
        self.account.settle(attempt, hold, reply.usage, reply=kept)
        self._pace.settle(attempt, charged.total)
        self._follow_bill(model, charged)
        # A count far below the prompt's size may leave cached tokens out, so it proves nothing.
        if reply.usage and model.remote and charged.input * 8 >= quote.prompt:
            self._prefix_tokens.setdefault(_prefix(model, request), charged.input)
        return Answered(text, reply.cut_off, charged)

    def _follow_bill(self, model: Model, usage: Usage) -> None:
        """A gateway may state a bill above the listed price. Later calls reserve at its rate."""
        price = self._prices[model]
        if price and usage.cost and (markup := price.markup(usage)) > _NOTICED_MARKUP:
            self._prices[model] = price.times(markup)
            self.account.set_price(model.name, self._prices[model])

    async def _complete(self, model: Model, request: Request) -> Reply:
        seconds = self.settings.timeout
        try:
            async with asyncio.timeout(seconds if model.remote else None):
                return await model.complete(request)
        except TimeoutError:
            message = f"{model.name} did not reply within {seconds:g} s. Raise --timeout."
            raise ModelError("timeout", message) from None

    def _keep(self, text: str) -> str:
        """Journal a message once, however often it is sent."""
        digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()
        if digest not in self._texts:
            self.account.record("text", digest, text)
            self._texts.add(digest)
        return digest

    def _drop(self, keys: list[str]) -> None:
        for key in keys:
            self._replies.pop(key, None)
            self._tries.pop(key, None)

    def _load(self) -> None:
        for event in self.account.store.events(self.account.run):
            key = event.key.rpartition("#")[0]
            if event.type == "reserve":
                self._tries[key] += 1
            elif event.type == "settle":
                if kept := event.data.get("reply"):
                    charged = Usage(*kept["charged"])
                    self._replies[key] = Answered(kept["text"], kept["cut_off"], charged)
            elif event.type == "text":
                self._texts.add(event.key)
            elif event.type == "forget":
                self._drop(event.data)
            elif event.type not in _UNREPLAYED:
                self._journal.setdefault((event.type, event.key), event.data)


def _prefix(model: Model, request: Request) -> tuple[Model, int]:
    return model, hash((request.messages[:-1], request.raw))


async def together(calls: Iterable[Awaitable[T]]) -> list[T | Halt]:
    """Run at once. A `Halt` is returned in its place, so replies already paid for still land."""

    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        for next_done in asyncio.as_completed(tasks):
            with suppress(Halt):
                await next_done
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
    return [halt if isinstance(halt := task.exception(), Halt) else task.result() for task in tasks]
