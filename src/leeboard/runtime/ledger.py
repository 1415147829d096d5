"""Reserve, then call: the arithmetic that keeps spending under a budget. No I/O."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from leeboard.errors import LeeboardError
from leeboard.models.base import Usage
from leeboard.models.prices import Price
from leeboard.runtime.halts import OutOfBudget


@dataclass(frozen=True, slots=True)
class Amount:
    tokens: int = 0
    cost: Decimal = Decimal(0)

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.cost + other.cost)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens - other.tokens, self.cost - other.cost)


NOTHING = Amount()


@dataclass(frozen=True, slots=True)
class Limits:
    """The most that may be spent. None sets no limit."""

    tokens: int | None = None
    cost: Decimal | None = None

    @classmethod
    def of(cls, budget: int | None, max_cost: float | Decimal | None) -> "Limits":
        """Check a user's limits."""
        if budget is not None and not (0 < budget < 2**62 and budget == int(budget)):
            raise LeeboardError(f"--budget must be a whole number above 0, not {budget}.")
        cost = None if max_cost is None else Decimal(str(max_cost))
        if cost is not None and not (cost.is_finite() and cost > 0):
            raise LeeboardError(f"--max-cost must be a number of dollars above 0, not {max_cost}.")
        return cls(None if budget is None else int(budget), cost)

    def allow(self, amount: Amount) -> bool:
        return (self.tokens is None or amount.tokens <= self.tokens) and (
            self.cost is None or amount.cost <= self.cost
        )


@dataclass(frozen=True, slots=True)
class Quote:
    """A call's worst case. Its cap may be lowered as far as `least_cap` to make it fit."""

    model: str
    prompt: int
    cap: int
    least_cap: int
    price: Price | None = None
    slack: int = 0
    """Output tokens that may be billed past the cap."""
    replies: int = 1
    """How many replies the call asks for, each of up to the cap."""


@dataclass(frozen=True, slots=True)
class Hold:
    """What is set aside for one call, which must be sent with `cap`."""

    quote: Quote
    cap: int
    worst: Usage
    amount: Amount


class Ledger:
    """Keeps `spent` plus every open hold within the limits, across threads and event loops."""

    def __init__(self, limits: Limits, spent: Amount = NOTHING) -> None:
        self.limits = limits
        self.spent = spent
        self.margins: dict[str, tuple[int, int]] = {}
        """Input and output tokens added to the bounds of models that have billed past them."""
        self._held = NOTHING
        self._in_flight = 0
        self._waiters: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    def can_pay(self, amount: Amount) -> bool:
        return self.limits.allow(self.spent + amount)

    def room(self, quote: Quote, *, beside_holds: bool) -> int | None:
        """The largest cap that the quote allows and that fits, or None if its least does not."""
        with self._lock:
            held = self._held if beside_holds else NOTHING
            if self.can_pay(held + self._hold(quote, quote.cap).amount):
                return quote.cap
            least = self._hold(quote, min(quote.least_cap, quote.cap))
            fits = self.can_pay(held + least.amount)
            return self._largest_hold(least, held).cap if fits else None

    async def reserve(self, quote: Quote) -> Hold:
        """Wait for calls in flight to make room, or raise `OutOfBudget`."""
        loop = asyncio.get_running_loop()
        while True:
            settled = asyncio.Event()
            if hold := self._try(quote, partial(loop.call_soon_threadsafe, settled.set)):
                return hold
            await settled.wait()

    def reserve_blocking(self, quote: Quote) -> Hold:
        while True:
            settled = threading.Event()
            if hold := self._try(quote, settled.set):
                return hold
            settled.wait()

    def settle(self, hold: Hold, usage: Usage | None) -> Amount:
        """Charge what was billed, or the whole hold where that is unknown."""
        charge = hold.amount
        if usage is not None:
            price = hold.quote.price
            charge = Amount(usage.total, price.cost(usage) if price else Decimal(0))
        with self._lock:
            self.spent += charge
            self._held -= hold.amount
            self._in_flight -= 1
            if usage is not None:
                self._widen(hold, usage)
            waiters, self._waiters = self._waiters, []
        for wake in waiters:
            with suppress(RuntimeError):  # The waiter's loop may have closed.
                wake()
        return charge

    def _try(self, quote: Quote, wake: Callable[[], object]) -> Hold | None:
        with self._lock:
            hold = self._hold(quote, quote.cap)
            if not self.can_pay(self._held + hold.amount):
                least = self._hold(quote, min(quote.least_cap, quote.cap))
                if not self.can_pay(least.amount):
                    raise OutOfBudget(self.shortfall(least.amount, "the next call"))
                if self._in_flight:
                    self._waiters.append(wake)
                    return None
                hold = self._largest_hold(least)
            self._held += hold.amount
            self._in_flight += 1
            return hold

    def _hold(self, quote: Quote, cap: int) -> Hold:
        more_input, more_output = self.margins.get(quote.model, (0, 0))
        worst = Usage(quote.prompt + more_input, (cap + quote.slack) * quote.replies + more_output)
        cost = quote.price.worst_cost(worst.input, worst.output) if quote.price else Decimal(0)
        return Hold(quote, cap, worst, Amount(worst.total, cost))

    def _largest_hold(self, fitting: Hold, held: Amount = NOTHING) -> Hold:
        too_large = fitting.quote.cap
        while too_large - fitting.cap > 1:
            middle = self._hold(fitting.quote, (fitting.cap + too_large) // 2)
            if self.can_pay(held + middle.amount):
                fitting = middle
            else:
                too_large = middle.cap
        return fitting

    def _widen(self, hold: Hold, usage: Usage) -> None:
        over_input, over_output = usage.input - hold.worst.input, usage.output - hold.worst.output
        if over_input <= 0 and over_output <= 0:
            return
        quote = hold.quote
        more_input, more_output = self.margins.get(quote.model, (0, 0))
        # Twice the excess over the quote, since a bound that failed once may fail by more.
        self.margins[quote.model] = (
            max(more_input, 2 * (usage.input - quote.prompt)),
            max(more_output, 2 * (usage.output - (hold.cap + quote.slack) * quote.replies)),
        )

    def shortfall(self, needed: Amount, what: str) -> str:
        """Which limit an amount would break, as a clause."""
        tokens, cost = self.limits.tokens, self.limits.cost
        if tokens is not None and self.spent.tokens + needed.tokens > tokens:
            left = max(0, tokens - self.spent.tokens)
            return f"{what} could take {needed.tokens:,} tokens and {left:,} are left"
        money_left = max(Decimal(0), (cost or Decimal(0)) - self.spent.cost)
        return f"{what} could cost ${needed.cost:.6f} and ${money_left:.6f} is left"
