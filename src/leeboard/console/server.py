"""Running the console on this machine's loopback address."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from leeboard.console.access import HOST
from leeboard.console.app import make_app
from leeboard.errors import LeeboardError
from leeboard.runtime.store import Store, StorePath

USUAL_PORT = 8765


def serve(
    *,
    port: int | None = None,
    words_only: bool = False,
    store: StorePath = None,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve the store's runs and their questions to people until Ctrl-C.

    `ready` is given the address, with its token, once it can be opened. Port 0 takes any free one;
    with none given, that happens only where the usual port is taken.
    """
    with Store(store) as opened:
        opened.runs()  # A damaged store is refused now, not in the browser.
        with _listen(port) as listener:
            token, bound = secrets.token_urlsafe(24), listener.getsockname()[1]
            app = make_app(opened, token, bound, embeddings=not words_only)
            config = uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                log_config=None,
                access_log=False,  # It would hold the token.
                timeout_graceful_shutdown=2,
            )
            with suppress(KeyboardInterrupt):
                ready(f"http://{HOST}:{bound}/?token={token}")
                uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, USUAL_PORT))
    if not 0 <= (port or 0) <= 65535:
        raise LeeboardError(f"A port is a number from 0 to 65535, which {port} is not.")
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise LeeboardError(
            f"Port {port} cannot be used ({cause}). Choose another, or any free one with --port 0."
        ) from None
