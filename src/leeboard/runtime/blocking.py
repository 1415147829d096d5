"""Between async code and code that blocks."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")


def blocking(twin: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The plain function for `name_async`, with the same arguments and docstring."""

    @wraps(twin)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        return run_blocking(twin(*arguments, **options))

    call.__name__ = call.__qualname__ = twin.__name__.removesuffix("_async")
    return call


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run to the end, also where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_beside(work)
    return asyncio.run(work)


def _run_beside(work: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    done = threading.Event()

    def drive() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))
        finally:
            done.set()

    threading.Thread(target=drive, daemon=True).start()
    try:
        while not done.wait(0.2):  # A wait with no timeout cannot be interrupted on Windows.
            pass
    except KeyboardInterrupt:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(task.cancel)
        done.wait()
        raise
    return task.result()
