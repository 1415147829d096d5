"""Calls take their turn at the ledger, each with a cap that suits the crowd. No I/O of its own."""

import itertools
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from leeboard.guards.caps import SHARES, Habits
from leeboard.guards.refusals import Refusal
from leeboard.models.base import Usage
from leeboard.runtime.account import Account
from leeboard.runtime.halts import OutOfBudget
from leeboard.runtime.ledger import Amount, Hold, Quote


@dataclass(eq=False, slots=True)
class Place:
    """One attempt at a call, from joining the queue until it is settled."""

    quote: Quote
    habits: Habits
    own_cap: bool
    """Whether the quote's cap is the client's, which is kept wherever it fits."""
    thread: int | None
    task: object
    wake: Callable[[], object]
    key: str = ""
    hold: Hold | None = None

    def holds_up(self, other: "Place") -> bool:
        """Whether `other` cannot be read to its end while this one waits."""
        return self.thread == other.thread and self.task in (None, other.task)


class Turnstile:
    """First come, first served. Not safe across threads, and the only user of its ledger."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._keys = itertools.count(1)
        self._queue: deque[Place] = deque()
        self.in_flight: set[Place] = set()

    def join(self, place: Place) -> None:
        self._queue.append(place)
        if len(self._queue) > 1 and any(map(place.holds_up, self.in_flight)):
            self._wake_first()

    def admit(self, place: Place, *, patient: bool) -> bool:
        """Reserve, or return False if the call should wait to be woken, or refuse."""
        if patient and self._queue[0] is not place:
            return False
        cap = self._cap(place, patient)
        if cap is None:
            return False
        place.key = f"call-{next(self._keys)}"
        place.hold = self._account.reserve_blocking(place.key, replace(place.quote, cap=cap))
        self.in_flight.add(place)
        self.leave(place)
        return True

    def leave(self, place: Place) -> None:
        with suppress(ValueError):
            self._queue.remove(place)
            self._wake_first()

    def settle(self, place: Place, usage: Usage | None) -> Amount | None:
        """None if it was settled before."""
        if place not in self.in_flight or place.hold is None:
            return None
        self.in_flight.remove(place)
        self._wake_first()
        return self._account.settle(place.key, place.hold, usage)

    def _cap(self, place: Place, patient: bool) -> int | None:
        ledger, quote = self._account.ledger, place.quote
        alone = ledger.room(quote, beside_holds=False)
        if alone is None:
            raise Refusal("out_of_budget", self._shortfall(quote))
        callers = len(self.in_flight) + len(self._queue)
        least = min(quote.least_cap, quote.cap)
        # More room than this would not make anybody's share larger.
        ample = replace(quote, cap=SHARES * callers * quote.cap, least_cap=least)
        free = ledger.room(ample, beside_holds=True)
        kept = place.own_cap and (alone == quote.cap or callers == 1)
        wanted = alone if kept else min(alone, max(least, place.habits.share(free or 0, callers)))
        if free is not None and free >= wanted:
            return wanted
        if patient and self._can_wait():
            return None
        if free is None:
            raise Refusal("out_of_budget", "the rest is set aside for replies that are still open")
        return free

    def _shortfall(self, quote: Quote) -> str:
        """The ledger's own words for a quote that cannot fit."""
        try:
            self._account.ledger.reserve_blocking(quote)
        except OutOfBudget as shortfall:
            return str(shortfall)
        raise AssertionError("a quote with no room was reserved")

    def _can_wait(self) -> bool:
        return any(
            not any(waiting.holds_up(place) for waiting in self._queue) for place in self.in_flight
        )

    def _wake_first(self) -> None:
        while self._queue:
            try:
                self._queue[0].wake()
                return
            except RuntimeError:  # Its event loop has closed.
                self._queue.popleft()
