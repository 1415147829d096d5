"""How a run reaches its models."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from leeboard.errors import LeeboardError
from leeboard.models.registry import DEFAULT_MODEL, SERVED

DEFAULT_TIMEOUT = 120.0
DEFAULT_CONCURRENCY = 64
MAX_CONCURRENCY = 4096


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
        raise LeeboardError("--base-url must look like http://localhost:8000/v1.")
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
    """Journaled, so a new field needs a default."""

    base_url: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    concurrency: int = DEFAULT_CONCURRENCY
    ambient_url: str | None = field(default_factory=_ambient_url)
    """OPENAI_BASE_URL as it was, so that a resumption in another shell reaches the same server."""
    requests_per_minute: float | None = None
    tokens_per_minute: int | None = None
    providers: Sequence[str] = ("openai",)
    """Those that `base_url` could be meant for."""

    def __post_init__(self) -> None:
        if self.base_url is not None:
            check_address(self.base_url)
            if len(self.providers) > 1:
                raise LeeboardError(
                    f"--base-url could be meant for {' or '.join(self.providers)}. Set each "
                    "provider's own variable instead, or a base_url for each in a team file."
                )
        if not 0 < self.timeout < 1e7:
            raise LeeboardError(
                f"--timeout must be a number of seconds above 0, not {self.timeout}."
            )
        if not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise LeeboardError(
                f"--concurrency must be from 1 to {MAX_CONCURRENCY:,}, not {self.concurrency}."
            )

    @classmethod
    def of(cls, models: Iterable[str], **given: Any) -> "Settings":
        """A base URL is for the `openai:` models or, with none, for the one other provider."""
        served = {model.partition(":")[0] for model in models} & SERVED.keys()
        return cls(providers=["openai"] if "openai" in served else sorted(served)).changed(**given)

    def changed(self, **given: Any) -> "Settings":
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def address_for(self, model: str) -> str | None:
        provider = model.partition(":")[0]
        if self.base_url and provider in self.providers:
            return self.base_url
        if provider == "openai":
            return os.environ.get("OPENAI_BASE_URL") or self.ambient_url
        return None


def default_model(base_url: str | None, default: str = DEFAULT_MODEL) -> str:
    """For a seat with no model named. A server's address says that one was meant to be."""
    if base_url:
        raise LeeboardError("--base-url needs a model's name too: add --model openai:NAME.")
    return default
