"""The guard as an HTTP transport, which sees every SDK method, stream helper and retry."""

import sys
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

from leeboard.guards.calls import Call
from leeboard.guards.core import Core
from leeboard.guards.endpoints import Endpoint, find_endpoint, provider_of
from leeboard.guards.refusals import Refusal
from leeboard.guards.relays import AsyncRelay, SyncRelay
from leeboard.guards.requests import read_request
from leeboard.models.faults import Complaint, never_connected, parse_json, public_address

LARGEST_BODY = 64 * 2**20
"""Of a billed request, once decompressed."""

_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_FRAMING = (b"content-length", b"content-encoding", b"transfer-encoding")


class _Guarded:
    """Sends through `inner`, a client of `httpx2` or of `httpx`, and so keeps its settings."""

    def __init__(self, core: Core, inner: Any) -> None:
        self.core = core
        self.inner = inner
        self.http = http_library(inner)

    def _open(self, endpoint: Endpoint, request: Any) -> Call:
        keys = [request.headers.get(name, "").split(" ")[-1] for name in _KEY_HEADERS]
        url = request.url
        address = public_address(f"{url.scheme}://{url.netloc.decode()}")
        with self.core.lock:
            self.core.privacy.hide(keys)
        try:
            read = read_request(endpoint, address, url.path, self._decompressed(request))
        except Refusal as refusal:
            raise self.core.turn_away(refusal) from None
        return Call(self.core, read)

    def _decompressed(self, request: Any) -> bytes:
        content = request.content
        if encoding := request.headers.get("content-encoding"):
            # Fed in small pieces, so that the limit is met before memory runs out.
            pieces = (request.content[at : at + 1024] for at in range(0, len(content), 1024))
            decoder = self.http.Response(
                200, headers={"content-encoding": encoding}, content=pieces
            )
            content = bytearray()
            with suppress(self.http.DecodingError):
                for piece in decoder.iter_bytes():
                    content += piece
                    if len(content) > LARGEST_BODY:
                        break
        if len(content) > LARGEST_BODY:
            raise Refusal("refused", f"its body is over {LARGEST_BODY >> 20} MiB")
        return bytes(content)

    def _rewritten(self, request: Any, body: bytes | None) -> Any:
        if body is None:
            return request
        return self.http.Request(
            request.method,
            request.url,
            headers=_unframed(request.headers),
            content=body,
            extensions=request.extensions,
        )

    def _refused(self, refusal: Refusal, request: Any) -> Any:
        body = refusal.body(provider_of(request.url.path, request.headers))
        return self.http.Response(refusal.status, headers=refusal.headers, content=body)

    def _streams(self, call: Call, response: Any) -> bool:
        kind = response.headers.get("content-type", "")
        asked = call.request.body.get("stream") and "json" not in kind
        return bool(response.is_success and (asked or "event-stream" in kind))

    def _whole(self, call: Call, response: Any) -> Any:
        """Settle on a response that has been read. None if the call should be sent again."""
        if response.is_success:
            reply = parse_json(response.content.decode(errors="replace"))
            call.close(reply if isinstance(reply, dict) else None)
            return self._copy(response, content=response.content)
        complaint = Complaint(response.status_code, response.text)
        if call.repair(complaint):
            return None
        call.close(billed=complaint.may_be_billed(call.request.host))
        if response.status_code < 400:
            # The SDKs follow a redirect, which would take the call round the proxy.
            place = public_address(response.headers.get("location", "another address"))
            refusal = Refusal("refused", f"the server redirects to {place}. Use that address")
            raise self.core.turn_away(refusal)
        return self._copy(response, content=response.content)

    def _copy(self, response: Any, **body: Any) -> Any:
        return self.http.Response(
            response.status_code,
            headers=_unframed(response.headers),
            extensions=response.extensions,
            **body,
        )


class GuardedTransport(_Guarded):
    def handle_request(self, request: Any) -> Any:
        endpoint = find_endpoint(request.method, request.url.path)
        if endpoint is None:
            return self._send(request)
        request.read()
        try:
            call = self._open(endpoint, request)
            try:
                return self._exchange(call, request)
            except BaseException as error:
                call.close(billed=not never_connected([error]))
                raise
        except Refusal as refusal:
            return self._refused(refusal, request)

    def _exchange(self, call: Call, request: Any) -> Any:
        while True:
            response = self._send(self._rewritten(request, call.admit()))
            if self._streams(call, response):
                relay = _stream_class(SyncRelay, self.http.SyncByteStream)
                return self._copy(response, stream=relay(call, response, response.iter_bytes()))
            try:
                response.read()
            finally:
                response.close()
            if (answer := self._whole(call, response)) is not None:
                return answer

    def _send(self, request: Any) -> Any:
        return self.inner.send(request, stream=True, follow_redirects=False)

    def close(self) -> None:
        self.inner.close()


class AsyncGuardedTransport(_Guarded):
    async def handle_async_request(self, request: Any) -> Any:
        endpoint = find_endpoint(request.method, request.url.path)
        if endpoint is None:
            return await self._send(request)
        await request.aread()
        try:
            call = self._open(endpoint, request)
            try:
                return await self._exchange(call, request)
            except BaseException as error:
                call.close(billed=not never_connected([error]))
                raise
        except Refusal as refusal:
            return self._refused(refusal, request)

    async def _exchange(self, call: Call, request: Any) -> Any:
        while True:
            response = await self._send(self._rewritten(request, await call.admit_async()))
            if self._streams(call, response):
                relay = _stream_class(AsyncRelay, self.http.AsyncByteStream)
                return self._copy(response, stream=relay(call, response, response.aiter_bytes()))
            try:
                await response.aread()
            finally:
                await response.aclose()
            if (answer := self._whole(call, response)) is not None:
                return answer

    async def _send(self, request: Any) -> Any:
        return await self.inner.send(request, stream=True, follow_redirects=False)

    async def aclose(self) -> None:
        await self.inner.aclose()


def http_library(client: Any) -> ModuleType:
    """`httpx2` or `httpx`, whose classes don't mix. The OpenAI SDK takes a client of either."""
    roots = (kind.__module__.partition(".")[0] for kind in type(client).__mro__)
    return sys.modules[next(root for root in roots if root in ("httpx2", "httpx"))]


@cache
def _stream_class(relay: type, base: type) -> Any:
    return type(relay.__name__, (relay, base), {})


def _unframed(headers: Any) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers.raw if name.lower() not in _FRAMING]
