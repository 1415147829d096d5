"""A loopback server that passes one program's requests through the guard."""

import asyncio
import hmac
import logging
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Self, TypeAlias

import httpx2
import uvicorn

from leeboard.errors import LeeboardError
from leeboard.guards import relays
from leeboard.guards.core import Core
from leeboard.guards.endpoints import provider_of
from leeboard.guards.refusals import Refusal, error_body
from leeboard.guards.transport import AsyncGuardedTransport
from leeboard.guards.upstreams import address_for, is_loopback
from leeboard.models.faults import credentials_in, public_address, quote
from leeboard.models.wire import pool_limits

Message: TypeAlias = dict[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]

LARGEST_UPLOAD = 512 * 2**20
LINGER = 0.1
"""Seconds to read on after a client has left, in case only the usage was still to come."""

_NOT_FORWARDED = frozenset(
    b"""host connection keep-alive proxy-authorization proxy-connection te trailer upgrade expect
    transfer-encoding content-length accept-encoding""".split()
)


class Proxy:
    """Serves only below `url`, whose path is a secret, and forwards only to `upstreams`."""

    def __init__(self, core: Core, upstreams: Mapping[str, str]) -> None:
        self._core = core
        self._upstreams = upstreams
        self._secret = secrets.token_hex(16)
        self._hidden = [self._secret, *(s for u in upstreams.values() for s in credentials_in(u))]
        core.privacy.hide(self._hidden)
        core.defers = True
        self._transports: dict[bool, AsyncGuardedTransport] = {}
        # asyncio switches Nagle's delay off only on sockets that name their protocol.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.listen(2048)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{self._secret}"
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)

    def __enter__(self) -> Self:
        logging.getLogger("uvicorn.error").addFilter(self._is_not_ours)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()
        self._socket.close()
        logging.getLogger("uvicorn.error").removeFilter(self._is_not_ours)

    def _is_not_ours(self, record: logging.LogRecord) -> bool:
        """A broken stream is passed on as broken, which uvicorn would log on the child's screen."""
        return record.thread != self._thread.ident

    async def _run(self) -> None:
        try:
            await self._server.serve([self._socket])
        finally:
            for task in self._server.server_state.tasks:
                task.cancel()
            await asyncio.gather(*self._server.server_state.tasks, return_exceptions=True)
            for transport in self._transports.values():
                await transport.aclose()

    async def _serve(self, scope: Message, receive: Receive, send: Send) -> None:
        headers = httpx2.Headers(scope["headers"])
        secret, slash, path = scope["raw_path"][1:].partition(b"/")
        provider = provider_of(scope["path"], headers)
        if not hmac.compare_digest(secret, self._secret.encode()):
            return await _fail(send, provider, 403, "This proxy serves only its own program.")
        query = scope["query_string"].decode("latin-1")
        address = address_for(self._upstreams, (slash + path).decode("latin-1"), query)
        if address is None:
            return await _fail(send, provider, 404, "This path leads to no provider.")
        try:
            if "websocket" in headers.get("upgrade", "").lower():
                raise Refusal("refused", "a WebSocket cannot be counted. Use HTTP")
            body = await _read_body(receive)
        except Refusal as refusal:
            self._core.turn_away(refusal)
            return await _fail(send, provider, refusal.status, refusal.sentence)
        if body is None:
            return None
        passed = [
            (name, value)
            for name, value in _end_to_end(scope["headers"])
            if self._secret.encode() not in value
        ]
        request = httpx2.Request(scope["method"], address, headers=passed, content=body)
        request.extensions["timeout"] = httpx2.Timeout(None, connect=30).as_dict()
        # The books are kept while the provider works, and once the client has its reply.
        meanwhile = asyncio.get_running_loop().call_later(0.05, self._catch_up)
        try:
            return await self._forward_while_wanted(request, provider, receive, send)
        finally:
            meanwhile.cancel()
            self._catch_up()

    def _catch_up(self) -> None:
        with self._core.lock:
            self._core.catch_up()

    async def _forward_while_wanted(
        self, request: httpx2.Request, provider: str, receive: Receive, send: Send
    ) -> None:
        """A client that hangs up cancels its call, as it would have without the proxy."""
        streams: list[relays.AsyncRelay] = []

        async def watch() -> None:
            await receive()
            seconds = relays.READ_ON if streams and streams[0].reads_on() else LINGER
            limit.reschedule(asyncio.get_running_loop().time() + seconds)

        with suppress(TimeoutError):
            async with asyncio.timeout(None) as limit:
                watcher = asyncio.create_task(watch())
                try:
                    await self._forward(request, provider, send, streams.append)
                finally:
                    watcher.cancel()

    async def _forward(
        self, request: httpx2.Request, provider: str, send: Send, on_stream: Callable[[Any], None]
    ) -> None:
        address = str(request.url)
        try:
            response = await self._transport(is_loopback(address)).handle_async_request(request)
        except (httpx2.HTTPError, LeeboardError, ImportError, ValueError, OSError) as error:
            said = quote(str(error) or type(error).__name__, self._hidden)
            message = f"Leeboard got no answer from {public_address(address)} ({said})."
            return await _fail(send, provider, 502, message)
        try:
            headers = _end_to_end(response.headers.raw)
            whole = isinstance(response.stream, httpx2.ByteStream)
            if whole:
                headers.append((b"content-length", b"%d" % len(response.content)))
            start = {"status": response.status_code, "headers": headers}
            await send({"type": "http.response.start", **start})
            if isinstance(response.stream, relays.AsyncRelay):
                on_stream(response.stream)
            if not whole:
                async for chunk in response.stream:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body", "body": response.content if whole else b""})
        except httpx2.HTTPError:
            pass  # Left unfinished, so that the client sees the break.
        finally:
            await response.aclose()
        return None

    def _transport(self, local: bool) -> AsyncGuardedTransport:
        """HTTPS_PROXY and its like apply, as they did to the child, but never to loopback."""
        if local not in self._transports:
            limits = pool_limits(httpx2)
            direct = httpx2.AsyncHTTPTransport(limits=limits) if local else None
            client = httpx2.AsyncClient(transport=direct, limits=limits)
            self._transports[local] = AsyncGuardedTransport(self._core, client)
        return self._transports[local]


async def _read_body(receive: Receive) -> bytes | None:
    """None if the client left first."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message["body"]
        if len(body) > LARGEST_UPLOAD:
            raise Refusal("refused", f"its body is over {LARGEST_UPLOAD >> 20} MiB")
        if not message.get("more_body"):
            return bytes(body)
    return None


async def _fail(send: Send, provider: str, status: int, message: str) -> None:
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    body = error_body(provider, status, "leeboard_proxy", message)
    await send({"type": "http.response.body", "body": body})


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in _NOT_FORWARDED]
