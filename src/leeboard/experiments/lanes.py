"""One API model over several clients, for hundreds of calls at once.

At every request the SDKs' connection pool looks at all its connections. With 256 of them that
costs more than the rest of the call, so a further client is opened for every `WIDTH` calls.
"""

from collections.abc import Callable
from functools import partial

from leeboard.models.base import Model, Reply, Request
from leeboard.models.registry import make_model

WIDTH = 32
_HOSTED = ("openai:", "anthropic:", "google:")


def make_wide_model(name: str, base_url: str | None, timeout: float) -> Model:
    build = partial(make_model, name, base_url, timeout)
    return _Lanes(build) if name.startswith(_HOSTED) else build()


class _Lanes(Model):
    def __init__(self, build: Callable[[], Model]) -> None:
        self._build, self._first = build, build()
        self._busy = {self._first: 0}
        self.name, self.free = self._first.name, self._first.free
        self.output_slack = self._first.output_slack

    async def open(self) -> None:
        await self._first.open()

    async def close(self) -> None:
        for lane in self._busy:
            await lane.close()

    def prompt_bound(self, request: Request) -> int:
        return self._first.prompt_bound(request)

    async def complete(self, request: Request) -> Reply:
        lane = next((lane for lane, calls in self._busy.items() if calls < WIDTH), None)
        lane = lane or self._build()
        self._busy[lane] = self._busy.get(lane, 0) + 1
        try:
            return await lane.complete(request)
        finally:
            self._busy[lane] -= 1
