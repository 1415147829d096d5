"""Who may use the console: this machine's browser, holding the printed token."""

import secrets
from collections.abc import Mapping

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"

_NAMES = (HOST, "localhost")
_READING = ("GET", "HEAD")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Gate:
    """Every request passes here first, whatever its path."""

    def __init__(self, app: ASGIApp, *, token: str, port: int, policy: str) -> None:
        self._app, self._token = app, token
        # A browser leaves the default port out.
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in _NAMES}
        # Cookies are shared between ports, so two consoles need two names.
        self._cookie = f"leeboard-{port}"
        self._session = secrets.token_urlsafe(32)
        self._headers = _HEADERS | {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = self._refusal(request)
        headers: Mapping[str, str] = self._headers
        if refusal is None and self._has_token(request):
            cookie = f"{self._cookie}={self._session}; Path=/; HttpOnly; SameSite=Strict"
            headers = self._headers | {"Set-Cookie": cookie}

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        await (refusal or self._app)(scope, receive, stamped)

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if host not in self._hosts:
            known = " or ".join(sorted(self._hosts))
            return PlainTextResponse(f"The console answers only as {known}.", 403)
        if origin != f"http://{host}" and (origin is not None or request.method not in _READING):
            return PlainTextResponse("The console takes requests only from its own pages.", 403)
        if not (
            self._has_token(request) or _same(request.cookies.get(self._cookie), self._session)
        ):
            return PlainTextResponse(
                "Open the whole address that `leeboard serve` printed, with its token.", 401
            )
        return None

    def _has_token(self, request: Request) -> bool:
        return _same(request.query_params.get("token"), self._token)


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())
