"""Guarded copies of the OpenAI and Anthropic SDKs' clients."""

from typing import Any, TypeVar

from leeboard.guards.core import Core
from leeboard.guards.transport import AsyncGuardedTransport, GuardedTransport, http_library

Client = TypeVar("Client")

# A WebSocket would go round the transport. This makes opening one fail, with the reason.
_NO_SOCKETS = "leeboard-cannot-count-websockets://use-http.invalid"


def packages_of(value: object) -> set[str]:
    """The top-level packages that define a value's class and its bases."""
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def is_sdk_client(value: object) -> bool:
    is_theirs = not packages_of(value).isdisjoint({"openai", "anthropic"})
    return is_theirs and hasattr(value, "with_options") and hasattr(value, "base_url")


def guarded_client(core: Core, client: Client) -> Client:
    """A copy that shares the client's connections and settings."""
    original: Any = client
    inner = original._client
    while isinstance(earlier := inner._transport, GuardedTransport | AsyncGuardedTransport):
        if earlier.core is core:
            return client
        if not earlier.core.closed:
            break
        inner = earlier.inner
    http = http_library(inner)
    is_async = isinstance(inner, http.AsyncClient)
    outer = (http.AsyncClient if is_async else http.Client)(
        transport=(AsyncGuardedTransport if is_async else GuardedTransport)(core, inner),
        base_url=inner.base_url,
        headers=inner.headers,
        params=inner.params,
        cookies=inner.cookies,
        timeout=inner.timeout,
        follow_redirects=inner.follow_redirects,
        trust_env=False,
    )
    copy = original.with_options(http_client=outer)
    if hasattr(copy, "websocket_base_url"):
        copy.websocket_base_url = _NO_SOCKETS
    return copy  # type: ignore[no-any-return]
