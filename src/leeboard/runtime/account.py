"""One run's ledger, kept in step with its journal. The runtime and the guards spend through it."""

import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Self, TypeVar

from leeboard.errors import LeeboardError
from leeboard.models.base import Usage
from leeboard.models.prices import Price, find_price
from leeboard.runtime.ledger import NOTHING, Amount, Hold, Ledger, Limits, Quote
from leeboard.runtime.results import Result
from leeboard.runtime.store import Store
from leeboard.version import VERSION

R = TypeVar("R", bound=Result)
PriceList = Mapping[str, tuple[float, float]]
"""US dollars a million input and output tokens, by model."""

UNBILLED = Usage(0, 0)
"""Settle with this for a call that is known to have cost nothing."""
_ROUNDING = Decimal("1e-9")


@dataclass(frozen=True, slots=True)
class Books:
    """What a journal says was spent."""

    limits: Limits
    spent: Amount
    unconfirmed: int
    calls: int
    prices: dict[str, Price | None]
    margins: dict[str, tuple[int, int]]
    notes: tuple[str, ...]

    def stamp(self, result: R, run: str, kind: str) -> R:
        priced = all(price is not None for price in self.prices.values())
        figures = {
            "run": run,
            "kind": kind,
            "tokens": self.spent.tokens,
            "unconfirmed_tokens": self.unconfirmed,
            "budget": self.limits.tokens,
            "cost": float(self.spent.cost) if priced else None,
            "max_cost": None if self.limits.cost is None else float(self.limits.cost),
            "calls": self.calls,
            "notes": tuple(dict.fromkeys((*result.notes, *self.notes))),
        }
        return result.model_copy(update=figures)


def read_books(store: Store, run: str) -> Books:
    """A reservation that was never settled stays charged in full."""
    limits, spent, unconfirmed, calls = Limits(), NOTHING, 0, 0
    prices: dict[str, Price | None] = {}
    margins: dict[str, tuple[int, int]] = {}
    notes: list[str] = []
    unsettled: dict[str, Amount] = {}
    for event in store.events(run, "start", "price", "note", "reserve", "settle"):
        data = event.data
        if event.type == "start":
            limits = Limits(data["budget"], data["max_cost"] and Decimal(data["max_cost"]))
        elif event.type == "price":
            prices[event.key] = data and Price.from_json(data)
        elif event.type == "note":
            notes.append(data)
        elif event.type == "reserve":
            calls += 1
            unsettled[event.key] = Amount(data["tokens"], Decimal(data["cost"]))
        else:
            unsettled.pop(event.key, None)
            spent += Amount(data["tokens"], Decimal(data["cost"]))
            unconfirmed += 0 if data["usage"] else data["tokens"]
            margins |= {model: (i, o) for model, (i, o) in data.get("margins", {}).items()}
    lost = sum(unsettled.values(), NOTHING)
    return Books(
        limits, spent + lost, unconfirmed + lost.tokens, calls, prices, margins, tuple(notes)
    )


class Account:
    """While it is open, no other process can spend on the same run. Safe across threads."""

    def __init__(self, store: Store, run: str, kind: str, overrides: PriceList | None) -> None:
        claim = store.claim(run)
        if claim is None:
            raise LeeboardError(
                f"Run {run} is going on in another process. Wait for it, or stop that one first."
            )
        self.store, self.run, self.kind = store, run, kind
        self._claim = claim
        self._overrides = overrides or {}
        self._mutex = threading.RLock()
        try:
            with store.parsing(run):
                books = read_books(store, run)
        except BaseException:
            claim.release()
            raise
        self.ledger = Ledger(books.limits, books.spent)
        self.ledger.margins = books.margins
        self._unconfirmed, self._calls = books.unconfirmed, books.calls
        self._prices, self._notes = books.prices, list(books.notes)
        self._looked_up: set[str] = set()

    @classmethod
    def begin(
        cls,
        store: Store,
        kind: str,
        title: str,
        spec: object,
        limits: Limits,
        prices: PriceList | None = None,
    ) -> Self:
        """Start a new run. `spec` is whatever resuming or reporting it will need, as JSON."""
        account = cls(store, store.new_id(), kind, prices)
        account.ledger.limits = limits
        store.add_run(account.run, kind, title, spec, _start_json(limits))
        return account

    def restart(self, more: Limits, **details: object) -> None:
        """Mark a resumption. The limits that are given are the new totals."""
        self.store.find(self.run)  # It may have been deleted while we waited for it.
        old, spent = self.ledger.limits, self.ledger.spent
        if not more.allow(spent):
            raise LeeboardError(
                f"Run {self.run} has already spent {spent.tokens:,} tokens (${spent.cost:.4f}). "
                "A new limit is the new total, so it must be above that."
            )
        self.ledger.limits = Limits(more.tokens or old.tokens, more.cost or old.cost)
        self.record("start", "", _start_json(self.ledger.limits) | details)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._claim.release()

    def record(self, type: str, key: str, data: object) -> None:
        self.store.append(self.run, type, key, data)

    def note(self, text: str) -> None:
        """Add a remark to the result, once."""
        with self._mutex:
            if text not in self._notes:
                self._notes.append(text)
                self.record("note", "", text)

    def price(
        self, model: str, base_url: str | None = None, known: Price | None = None
    ) -> Price | None:
        """The rates for a model, which are journaled and then kept unless the user gives others."""
        with self._mutex:
            if model not in self._looked_up:
                given = {model, model.partition(":")[2]} & self._overrides.keys()
                if given or self._prices.get(model) is None:
                    found = (
                        None
                        if known and not given
                        else find_price(model, self._overrides, base_url)
                    )
                    self.set_price(model, found or known)
                self._looked_up.add(model)
            price = self._prices[model]
        if price is None and self.ledger.limits.cost is not None:
            raise LeeboardError(
                f"A cost limit needs a price for {model}, and none is known. Give one in dollars a "
                f"million tokens (--price {model}=0.15,0.60), or limit tokens with --budget."
            )
        return price

    def set_price(self, model: str, price: Price | None) -> None:
        with self._mutex:
            self._prices[model] = price
            self.record("price", model, price and price.to_json())

    async def reserve(self, key: str, quote: Quote, **details: object) -> Hold:
        """Set a call's worst case aside. `key` must be new within the run."""
        return self._record_hold(key, await self.ledger.reserve(quote), details)

    def reserve_blocking(self, key: str, quote: Quote, **details: object) -> Hold:
        return self._record_hold(key, self.ledger.reserve_blocking(quote), details)

    def settle(self, key: str, hold: Hold, usage: Usage | None, **details: object) -> Amount:
        """Close a hold, exactly once. With no usage, all of it stays charged."""
        with self._mutex:
            charge = self.ledger.settle(hold, usage)
            self._unconfirmed += 0 if usage else charge.tokens
            data = _amount_json(charge) | {"usage": usage and asdict(usage)} | details
            if self.ledger.margins:
                data["margins"] = dict(self.ledger.margins)
            self.record("settle", key, data)
        if charge.tokens > hold.amount.tokens or charge.cost > hold.amount.cost + _ROUNDING:
            self.note(
                f"{hold.quote.model} billed more than was reserved for a call. The true figure is "
                "charged, and later calls reserve more."
            )
        return charge

    def stamp(self, result: R) -> R:
        """Fill a result's figures in."""
        with self._mutex:
            ledger = self.ledger
            books = Books(
                ledger.limits,
                ledger.spent,
                self._unconfirmed,
                self._calls,
                self._prices,
                ledger.margins,
                tuple(self._notes),
            )
            return books.stamp(result, self.run, self.kind)

    def stand(self, result: R) -> R:
        """Journal the best result so far, for whoever looks during the run or after a crash."""
        result = self.stamp(result)
        self.record("standing", "", result.to_json())
        return result

    def end(self, result: R) -> R:
        result = self.stamp(result)
        self.record("end", "", result.to_json())
        return result

    def _record_hold(self, key: str, hold: Hold, details: Mapping[str, object]) -> Hold:
        data = _amount_json(hold.amount) | {"model": hold.quote.model, "cap": hold.cap}
        try:
            self.record("reserve", key, {**data, **details})
        except BaseException:
            self.ledger.settle(hold, UNBILLED)
            raise
        with self._mutex:
            self._calls += 1
        return hold


def _amount_json(amount: Amount) -> dict[str, Any]:
    return {"tokens": amount.tokens, "cost": str(amount.cost)}


def _start_json(limits: Limits) -> dict[str, Any]:
    return {
        "budget": limits.tokens,
        "max_cost": limits.cost and str(limits.cost),
        "release": VERSION,
    }
