"""How a run reaches its models."""

import os
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from leeboard.errors import LeeboardError

DEFAULT_TIMEOUT = 120.0
DEFAULT_CONCURRENCY = 64


def holds_no_secret(url: str) -> bool:
    parts = urlsplit(url)
    return "@" not in parts.netloc and not parts.query


def check_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise LeeboardError("The base URL must look like http://localhost:8000/v1.")
    if not holds_no_secret(url):
        raise LeeboardError(
            "A base URL is journaled, so it may hold no password or query. Put the key in "
            "the provider's variable, or the whole address in OPENAI_BASE_URL."
        )
    return url


def _ambient_url() -> str | None:
    url = os.environ.get("OPENAI_BASE_URL")
    try:
        return check_address(url) if url else None
    except LeeboardError:
        return None


@dataclass(frozen=True, slots=True)
class Settings:
    base_url: str | None = None
    """The server of the `openai:` models."""
    timeout: float = DEFAULT_TIMEOUT
    concurrency: int = DEFAULT_CONCURRENCY
    ambient_url: str | None = field(default_factory=_ambient_url)
    """OPENAI_BASE_URL as it was, so that a resumption in another shell reaches the same server."""
    requests_per_minute: float | None = None
    tokens_per_minute: int | None = None

    def __post_init__(self) -> None:
        if self.base_url is not None:
            check_address(self.base_url)
        if not 0 < self.timeout < 1e7:
            raise LeeboardError(f"The timeout must be a number of seconds above 0: {self.timeout}.")
        if self.concurrency < 1:
            raise LeeboardError(f"The concurrency must be at least 1: {self.concurrency}.")

    def changed(self, **given: Any) -> "Settings":
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def address_for(self, model: str) -> str | None:
        if not model.startswith("openai:"):
            return None
        return self.base_url or os.environ.get("OPENAI_BASE_URL") or self.ambient_url
