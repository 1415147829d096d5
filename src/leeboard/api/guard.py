"""The hard budget and the loop monitor, for programs that people already have."""

import asyncio
import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar, cast

from leeboard.errors import LeeboardError
from leeboard.guards.child import run_child
from leeboard.guards.clients import guarded_client, is_sdk_client, packages_of
from leeboard.guards.core import Core, OnLoop, Rules
from leeboard.guards.hooks import unreachable
from leeboard.guards.result import GuardResult
from leeboard.guards.upstreams import child_environment, find_upstreams
from leeboard.runtime.account import PriceList
from leeboard.runtime.commands import located
from leeboard.runtime.ledger import Limits
from leeboard.runtime.store import StorePath

Client = TypeVar("Client")
P = ParamSpec("P")

DEFAULT_GRACE = 10.0
INSISTENT = 10
"""A program is ended only after this many refusals in a row."""
_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


def _log(text: str) -> None:
    logging.getLogger("leeboard").warning(
        "%s", "".join(c if c.isprintable() else " " for c in text)
    )


class Guard:
    """One budget and one journaled run, for every client that it wraps. Safe across threads.

        guard = Guard(budget=50_000, on_loop="stop")
        client = guard.wrap(OpenAI())

    `allowance` is the tokens to set aside for a call whose cost has no bound. Without it, such a
    call is refused. The run ends with `close`, with a `with` block, or with the program.
    """

    def __init__(
        self,
        *,
        budget: int | None = None,
        max_cost: float | None = None,
        on_loop: OnLoop = "warn",
        allowance: int | None = None,
        prices: PriceList | None = None,
        store: StorePath = None,
        store_text: bool = True,
    ) -> None:
        rules = Rules(Limits.of(budget, max_cost), on_loop, allowance, prices, store_text)
        self._core = Core(rules, [Path((sys.argv or [""])[0]).name or "python"], store, _log)

    @property
    def result(self) -> GuardResult:
        """How the run stands: its id, tokens, cost, findings and last answer."""
        return self._core.result

    def wrap(self, client: Client) -> Client:
        """A guarded copy of an OpenAI or Anthropic client, or of a LangChain chat model.

        A call that is refused raises the SDK's own `APIStatusError`.
        """
        if is_sdk_client(client):
            return guarded_client(self._core, client)
        if "langchain_core" not in packages_of(client):
            raise unreachable(client)
        from leeboard.guards.hooks.langchain_models import guarded_model

        return cast(Client, guarded_model(self._core, client))

    def langchain(self) -> Any:
        """Middleware for `create_agent`, which ends with the agent's best answer so far."""
        from leeboard.guards.hooks.langchain import GuardMiddleware

        return GuardMiddleware(self._core)

    def langgraph(self, graph: Any) -> Any:
        """A compiled graph of wrapped models, whose `invoke` ends with the state so far."""
        from leeboard.guards.hooks.langchain_models import ending_gracefully

        return ending_gracefully(graph)

    def autogen(self, model_client: Any, *more: Any) -> Any:
        """Guard these model clients in place, and return the team's termination condition."""
        from leeboard.guards.hooks.autogen import GuardTermination

        return GuardTermination(self._core, [model_client, *more])

    def pydantic_ai(self) -> Any:
        """A capability for an `Agent`, which ends with its best answer so far."""
        from leeboard.guards.hooks.pydantic_ai import GuardCapability

        return GuardCapability(self._core)

    def close(self) -> GuardResult:
        """End the run. Later calls are refused."""
        return self._core.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        failed = kind is not None and kind is not SystemExit
        self._core.close(f"The program raised {kind.__name__}." if kind and failed else None)


def guard(
    command: Sequence[str | os.PathLike[str]],
    *,
    budget: int | None = None,
    max_cost: float | None = None,
    on_loop: OnLoop = "warn",
    allowance: int | None = None,
    prices: PriceList | None = None,
    store: StorePath = None,
    store_text: bool = True,
    grace: float = DEFAULT_GRACE,
    stdout: int | None = None,
) -> GuardResult:
    """Run a program unchanged, with its OpenAI and Anthropic calls passing through a guard.

    A program that does nothing but ask again for `grace` seconds after it was refused is ended.
    `stdout` is a file descriptor for its output. Warnings go to the logger named "leeboard".
    """
    from leeboard.guards.proxy import Proxy

    rules = Rules(Limits.of(budget, max_cost), on_loop, allowance, prices, store_text)
    words = _checked(command)
    if not grace >= 0:
        raise LeeboardError(f"--grace must be a number of seconds, 0 or more, not {grace}.")
    upstreams = find_upstreams(os.environ)
    core, cancel = Core(rules, words, store, _log), _cancel.get()

    def must_end() -> bool:
        began, length = core.streak or (0.0, 0)
        if length >= INSISTENT and time.monotonic() - began >= grace:
            core.note("The program kept asking after it was refused, so the guard ended it.")
            return True
        return cancel is not None and cancel.is_set()

    try:
        with Proxy(core, upstreams) as proxy:
            environment = child_environment(os.environ, proxy.url)
            status = run_child(words, environment, stdout, must_end)
    except OSError as error:
        problem = f"{Path(words[0]).name} could not be started ({error.strerror})."
        core.close(problem)
        raise LeeboardError(problem) from error
    ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    return core.close(f"The program {ending}." if status else None, status)


def _in_a_thread(plain: Callable[P, GuardResult]) -> Callable[P, Coroutine[Any, Any, GuardResult]]:
    @wraps(plain)
    async def twin(*arguments: P.args, **options: P.kwargs) -> GuardResult:
        token = _cancel.set(cancel := threading.Event())
        try:
            return await asyncio.to_thread(plain, *arguments, **options)
        finally:
            cancel.set()
            _cancel.reset(token)

    twin.__name__ = twin.__qualname__ = f"{plain.__name__}_async"
    return twin


guard_async = _in_a_thread(guard)
"""Cancelling it ends the program."""


def _checked(command: Sequence[str | os.PathLike[str]]) -> list[str]:
    if isinstance(command, str) or not command:
        raise LeeboardError(
            "Give the program and each of its arguments apart: "
            "leeboard guard --budget 50000 -- python team.py"
        )
    words = [os.fspath(word) for word in command]
    if shutil.which(words[0]) is None:
        name = (words[0].split() or [""])[0].partition("=")[0]
        raise LeeboardError(
            f"There is no program {name!r} to run. Put it after --, unquoted, and a script after "
            "its interpreter: leeboard guard --budget 50000 -- python team.py"
        )
    return located(words)
