"""The one core behind the proxy, wrapped clients and the hooks: a run's budget and its monitors."""

import atexit
import os
import sys
import threading
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Literal, TypeAlias, get_args

from leeboard.errors import LeeboardError
from leeboard.guards.bounds import Bills
from leeboard.guards.caps import Habits
from leeboard.guards.conversations import Conversation, Conversations
from leeboard.guards.pricing import Pricing
from leeboard.guards.privacy import Privacy
from leeboard.guards.refusals import Refusal
from leeboard.guards.result import GuardFinding, GuardResult
from leeboard.guards.turnstile import Turnstile
from leeboard.monitor.turns import Finding, Turn
from leeboard.runtime.account import Account, PriceList
from leeboard.runtime.ledger import Limits
from leeboard.runtime.store import Store, StorePath
from leeboard.runtime.transcript import turn_json

OnLoop: TypeAlias = Literal["warn", "nudge", "stop"]

MOST_FINDINGS = 200
"""In the result. The journal has them all."""
_GRAVITY = ("refused", "stopped", "out_of_budget")


@dataclass(frozen=True, slots=True)
class Rules:
    limits: Limits
    on_loop: OnLoop = "warn"
    allowance: int | None = None
    prices: PriceList | None = None
    store_text: bool = True

    def __post_init__(self) -> None:
        if self.on_loop not in get_args(OnLoop):
            raise LeeboardError(f"On a loop, the guard can warn, nudge or stop: {self.on_loop!r}.")
        if self.allowance is not None and not 0 < self.allowance < 2**62:
            raise LeeboardError(
                f"The allowance must be a number of tokens above 0: {self.allowance}."
            )

    @property
    def limited(self) -> bool:
        return self.limits != Limits()


class Core:
    """Hold `lock` to use any of its parts. It ends with `close`, or when the program does."""

    closed = True

    def __init__(
        self, rules: Rules, command: Sequence[str], store: StorePath, warn: Callable[[str], object]
    ) -> None:
        self.rules = rules
        self.lock = threading.Lock()
        self.pid = os.getpid()
        self.privacy = Privacy(rules.store_text)
        shown = self.privacy.command(command)
        spec = {"command": shown, "on_loop": rules.on_loop, "store_text": rules.store_text}
        self.account = Account.begin(
            Store(store), "guard", " ".join(shown), spec, rules.limits, rules.prices
        )
        self.turnstile = Turnstile(self.account)
        self.bills = Bills()
        self.pricing = Pricing(self.account, rules.prices)
        self.conversations = Conversations()
        self.habits: dict[tuple[str, ...], Habits] = defaultdict(Habits)
        self.answer: str | None = None
        self.streak: tuple[float, int] | None = None
        """When the latest unbroken row of refusals began, and how long the row is."""
        self.defers = False
        """Set by a caller that will `catch_up` itself, when no client is waiting."""
        self._chores: deque[Callable[[], None]] = deque()
        self._warn = warn
        self._said: set[str] = set()
        self._refused = 0
        self._gravest: Refusal | None = None
        self._findings: dict[tuple[str, int], GuardFinding] = {}
        self._final: GuardResult | None = None
        self.closed = False
        _OPEN.add(self)

    def say(self, text: str, topic: str | None = None) -> None:
        """Warn once on each topic."""
        if (topic or text) not in self._said:
            self._said.add(topic or text)
            self._warn(self.privacy.scrub(text))

    def note(self, text: str) -> None:
        self.account.note(self.privacy.scrub(text))

    def hear(self, conversation: Conversation, turns: Sequence[Turn]) -> None:
        """Journal and monitor turns that are new."""
        self.soon(partial(self._read, conversation, turns))

    def soon(self, chore: Callable[[], None]) -> None:
        """Bookkeeping that a reply need not wait for. Chores are done in order."""
        self._chores.append(chore)
        if not self.defers:
            self.catch_up()

    def catch_up(self) -> None:
        while self._chores:
            self._chores.popleft()()

    def refuse(self, refusal: Refusal) -> None:
        if self.closed:
            return
        self._refused += 1
        began, length = self.streak or (time.monotonic(), 0)
        self.streak = began, length + 1
        self.say(refusal.sentence, None if refusal.ground == "refused" else refusal.ground)
        gravest = self._gravest
        if gravest is None or _GRAVITY.index(refusal.ground) > _GRAVITY.index(gravest.ground):
            self._gravest = Refusal(refusal.ground, self.privacy.scrub(str(refusal)))
            self.account.stand(self._stored(self._standing()))

    def turn_away(self, refusal: Refusal) -> Refusal:
        """`refuse`, for a caller that does not hold the lock."""
        with self.lock:
            self.refuse(refusal)
        return refusal

    @property
    def result(self) -> GuardResult:
        with self.lock:
            self.catch_up()
            return self._final or self.account.stamp(self._standing())

    def close(self, failure: str | None = None, exit_status: int | None = None) -> GuardResult:
        """End the run. `failure` says how the program went wrong, if it did."""
        with self.lock:
            if self._final is None:
                try:
                    self.catch_up()
                    for place in list(self.turnstile.in_flight):
                        self.turnstile.settle(place, None)
                    ending = self._ending(failure).model_copy(update={"exit_status": exit_status})
                    self._final = self.account.stamp(ending)
                    self.account.end(self._stored(ending))
                finally:
                    self.closed = True
                    self.account.close()
                    self.account.store.close()
            return self._final

    def __del__(self) -> None:
        _close_quietly(self)

    def _read(self, conversation: Conversation, turns: Sequence[Turn]) -> None:
        name, monitor = conversation.name, conversation.monitor
        # The monitor hears no key either: its evidence could quote half of one.
        for turn in map(self.privacy.scrubbed, turns):
            self.account.record("turn", "", turn_json(self.privacy.stored(turn), name))
            raised = monitor.feed(turn)
            if monitor.stuck:
                conversation.stuck_at = monitor.turns
                self._found(conversation, monitor.findings[-1], is_new=bool(raised))

    def _found(self, conversation: Conversation, finding: Finding, is_new: bool) -> None:
        action = self.rules.on_loop
        if action == "nudge" and conversation.nudged:
            action = "warn"
        key = conversation.name, finding.detected
        if is_new:
            data = asdict(self.privacy.finding(finding)) | {"conversation": conversation.name}
            self.account.record("finding", "", data | {"action": action})
            self.say(f"{finding.kind} in conversation {conversation.name}: {finding.evidence}")
        if key in self._findings or len(self._findings) < MOST_FINDINGS:
            self._findings[key] = GuardFinding(
                **asdict(self.privacy.finding(finding)),
                conversation=conversation.name,
                action=self._findings[key].action if key in self._findings else action,
            )
        if is_new:
            self.account.stand(self._stored(self._standing()))

    def _standing(self) -> GuardResult:
        result = GuardResult(
            reason="It is still going.",
            answer=self.answer,
            refused=self._refused,
            findings=tuple(self._findings.values()),
        )
        if self._gravest and self._gravest.ground != "refused":
            return _ended(result, self._gravest.ground, self._gravest.sentence)
        return result

    def _ending(self, failure: str | None) -> GuardResult:
        result, refusal = self.account.stamp(self._standing()), self._gravest
        if refusal and (failure or refusal.ground != "refused"):
            return _ended(result, refusal.ground, refusal.sentence)
        if refusal:
            self.note(refusal.sentence)
        elif not result.calls:
            self.note(
                "No call came through the guard. A client with an address of its own, or one that "
                "was not wrapped, is not counted."
            )
        return _ended(result, "failed" if failure else "finished", failure or "The program ended.")

    def _stored(self, result: GuardResult) -> GuardResult:
        return result if self.rules.store_text else result.model_copy(update={"answer": None})


def _ended(result: GuardResult, outcome: str, reason: str) -> GuardResult:
    return result.model_copy(update={"outcome": outcome, "reason": reason})


_OPEN: "weakref.WeakSet[Core]" = weakref.WeakSet()


def _close_quietly(core: Core, failure: str | None = None) -> None:
    if not core.closed and core.pid == os.getpid():
        with suppress(LeeboardError):
            core.close(failure)


@atexit.register
def _close_all() -> None:
    uncaught = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    for core in list(_OPEN):
        _close_quietly(core, uncaught and f"The program raised {type(uncaught).__name__}.")
