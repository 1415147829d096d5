"""Which requests are billed, and where each kind keeps its prompt, its cap and its usage."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

from leeboard.models.anthropic import messages_usage
from leeboard.models.base import Usage
from leeboard.models.openai import chat_usage
from leeboard.models.wire import believable_usage, dig


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str
    provider: str
    history: str
    """The member that holds the messages."""
    caps: tuple[str, ...]
    """Every name that a server may read the output cap from. The first is the provider's own."""
    usage: Callable[[Any, str], Usage | None]
    """From the reply's `usage` and its text."""
    converses: bool = True
    asks_for_usage: bool = False
    """Whether a stream reports usage only on request."""


def _responses_usage(reported: Any, text: str) -> Usage | None:
    if not isinstance(reported, dict):
        return None
    renamed = {
        "prompt_tokens": dig(reported, "input_tokens"),
        "prompt_tokens_details": dig(reported, "input_tokens_details"),
        "completion_tokens": dig(reported, "output_tokens"),
        "completion_tokens_details": dig(reported, "output_tokens_details"),
    }
    return chat_usage(reported | renamed, text)


def _embeddings_usage(reported: Any, text: str) -> Usage | None:
    return believable_usage("", dig(reported, "prompt_tokens") or dig(reported, "total_tokens"), 0)


def _any_usage(reported: Any, text: str) -> Usage | None:
    return _responses_usage(reported, text) or chat_usage(reported, text)


_CHAT_CAPS = ("max_completion_tokens", "max_tokens", "n_predict")  # The last is llama-server's.
CHAT = Endpoint("chat", "openai", "messages", _CHAT_CAPS, chat_usage, asks_for_usage=True)
COMPLETIONS = Endpoint(
    "completions", "openai", "prompt", _CHAT_CAPS[1:], chat_usage, False, asks_for_usage=True
)
RESPONSES = Endpoint("responses", "openai", "input", ("max_output_tokens",), _responses_usage)
MESSAGES = Endpoint("messages", "anthropic", "messages", ("max_tokens",), messages_usage)
EMBEDDINGS = Endpoint("embeddings", "openai", "input", (), _embeddings_usage, converses=False)
OTHER = Endpoint("other", "openai", "", (), _any_usage, converses=False)
"""Images, audio, batches, fine-tuning, and whatever a provider adds next."""

_FREE_METHODS = ("GET", "HEAD", "OPTIONS", "DELETE")
_POSTS: tuple[tuple[str, Endpoint | None], ...] = (
    (r"/chat/completions", CHAT),
    (r"/completions", COMPLETIONS),
    (r"/threads/[^/]+/messages", None),
    (r"/messages", MESSAGES),
    (r"/responses", RESPONSES),
    (r"/embeddings", EMBEDDINGS),
    (r"/(messages/count_tokens|responses/input_tokens|moderations|(de)?tokenize|cancel)", None),
    (r"/vector_stores/[^/]+/files", OTHER),
    (r"/(files|uploads(/[^/]+/(parts|complete))?|conversations(/[^/]+/items)?)", None),
)


def find_endpoint(method: str, path: str) -> Endpoint | None:
    """None for a request that costs nothing. One that is not known to be free is not."""
    if method in _FREE_METHODS:
        return None
    path = path.lower().rstrip("/")
    return next((found for ending, found in _POSTS if re.search(f"{ending}$", path)), OTHER)


def provider_of(path: str, headers: Container[str]) -> str:
    """Whose shape an error should have."""
    is_anthropic = "anthropic-version" in headers or path.endswith("/messages")
    return "anthropic" if is_anthropic else "openai"
