"""A user's Python function as a model."""

import asyncio
import inspect
import json
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from leeboard.models.base import Model, ModelError, Reply, Request


async def call_function(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Await a function, sync or async, without blocking the loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **options)
    future: Future[Any] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*arguments, **options))
            except Exception as error:
                future.set_exception(error)

    # Not the loop's pool: it is small, and a function that hangs there keeps Python from exiting.
    threading.Thread(target=work, daemon=True).start()
    value = await asyncio.wrap_future(future)
    return await value if inspect.isawaitable(value) else value


class CallableModel(Model):
    """Calls `function(messages)`, adding `max_tokens=` where the function takes it.

    It returns text, a dict to be read as JSON, or a `Reply` that carries its usage.
    """

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name = name
        self._function = function
        try:
            self._takes_cap = "max_tokens" in inspect.signature(function).parameters
        except ValueError:
            self._takes_cap = False

    async def complete(self, request: Request) -> Reply:
        messages = [{"role": each.role, "content": each.content} for each in request.messages]
        options = {"max_tokens": request.max_tokens} if self._takes_cap else {}
        try:
            value = await call_function(self._function, messages, **options)
            if isinstance(value, Reply):
                return value
            if isinstance(value, str):
                return Reply(value)
            return Reply(json.dumps(dict(value) if isinstance(value, Mapping) else value))
        except Exception as error:
            raise ModelError("server", f"{self.name} raised {error!r:.300}") from error
