"""Taking a protocol from its spec to a journaled ending."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from leeboard.errors import LeeboardError
from leeboard.protocols.registry import find_protocol
from leeboard.runtime.account import Account, PriceList
from leeboard.runtime.halts import Halt
from leeboard.runtime.ledger import Limits
from leeboard.runtime.results import Result
from leeboard.runtime.runtime import Runtime
from leeboard.runtime.settings import Settings
from leeboard.runtime.store import Store, StorePath
from leeboard.runtime.store_file import StoreError

DEFAULT_BUDGET = 100_000


def limits_or_default(budget: int | None, max_cost: float | None) -> Limits:
    """No run goes without a limit."""
    return Limits.of(DEFAULT_BUDGET if budget is None and max_cost is None else budget, max_cost)


async def start(
    kind: str,
    title: str,
    spec: BaseModel,
    *,
    limits: Limits,
    settings: Settings,
    store: StorePath,
    prices: PriceList | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    progress: Callable[[Any], object] | None = None,
) -> Result:
    with (
        Store(store) as opened,
        begin(opened, kind, title, spec, limits, settings, prices) as account,
    ):
        return await drive(Runtime(account, settings, functions, progress), spec)


def begin(
    store: Store,
    kind: str,
    title: str,
    spec: BaseModel,
    limits: Limits,
    settings: Settings,
    prices: PriceList | None,
) -> Account:
    """Journal a new run, with all that resuming it will need."""
    stored = {"job": spec.model_dump(mode="json")} | sitting(settings, prices)
    return Account.begin(store, kind, title, stored, limits, prices)


def sitting(settings: Settings, prices: PriceList | None) -> dict[str, Any]:
    """What a resumption may change, and the next one then keeps."""
    return {"settings": asdict(settings), "prices": dict(prices or {})}


async def drive(runtime: Runtime, spec: BaseModel) -> Result:
    account = runtime.account
    protocol = find_protocol(account.kind)

    def ending(outcome: str, reason: str) -> Result:
        standing = runtime.latest or protocol.result()
        return account.end(standing.model_copy(update={"outcome": outcome, "reason": reason}))

    try:
        try:
            runtime.announce(protocol.result())
            return account.end(await protocol.drive(runtime, spec))
        except Halt as halt:
            return ending(halt.outcome, halt.sentence)
    except StoreError as error:
        raise StoreError(
            f"{error} What was journaled is safe. To go on: leeboard resume {account.run}"
        ) from error
    except LeeboardError as error:
        with suppress(StoreError):
            ending("failed", str(error))
        raise
    finally:
        await runtime.close()
