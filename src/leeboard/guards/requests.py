"""A client's request: what it asks for, and the few changes that the guard makes to it."""

import json
import re
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from typing import Any

from leeboard.files.text import well_formed
from leeboard.guards.endpoints import CHAT, COMPLETIONS, MESSAGES, OTHER, RESPONSES, Endpoint
from leeboard.guards.refusals import Refusal
from leeboard.models.bounds import text_bound
from leeboard.models.wire import Json, count, dig, host_of

LEAST_THINKING = 1024
"""The smallest thinking budget that Anthropic accepts. The cap must be above the budget."""

# Members that never reach the model. Any other, even an unknown one, is counted as prompt.
_SETTINGS = frozenset(
    """model stream stream_options temperature top_p top_k min_p seed stop stop_sequences n n_cmpl
    best_of frequency_penalty presence_penalty repetition_penalty logit_bias logprobs top_logprobs
    user metadata store service_tier safety_identifier prompt_cache_key prompt_cache_retention
    prompt_cache_options cache_control include truncation prediction max_tokens n_predict
    max_completion_tokens max_output_tokens previous_response_id thread""".split()  # noqa: SIM905
)

written = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Request:
    measured: dict[int, int] | None = None
    """Bounds on the prefixes not seen before, or None where its bill says nothing of others."""

    def __init__(
        self, endpoint: Endpoint, address: str, path: str, body: Json, content: bytes = b""
    ) -> None:
        self._content = content
        self.endpoint = endpoint
        self.address = address
        """The server, with no credentials."""
        self.host = host_of(address)
        self.path = path
        self.body = body
        self.model = well_formed(str(body.get("model") or "unnamed"))
        self.model_name = f"{endpoint.provider}:{self.model}"
        history = body.get(endpoint.history)
        if endpoint is RESPONSES and isinstance(history, str):
            history = [{"role": "user", "content": history}]
        self.items: list[Any] = history if isinstance(history, list) else [history or ""]

    @cached_property
    def head(self) -> Json:
        """What the model reads besides the messages: instructions, tools, a schema."""
        return {
            name: value
            for name, value in self.body.items()
            if name not in _SETTINGS and name != self.endpoint.history and value is not None
        }

    @cached_property
    def digests(self) -> list[int]:
        return [_digest(item) for item in self.items]

    @cached_property
    def prefixes(self) -> list[int]:
        """Entry n names the head with the first n messages."""
        start = hash((self.address, self.path, self.model, self.follows, _compact(self.head)))
        return list(accumulate(self.digests, lambda a, b: hash((a, b)), initial=start))

    @property
    def follows(self) -> str | None:
        """The id of a reply whose whole history the server is to put first."""
        name = self.body.get("previous_response_id") or dig(
            self.body, "thread", "previous_message_id"
        )
        return str(name) if name else None

    @cached_property
    def caps(self) -> dict[str, int]:
        """The caps that the client set. To some servers, 0 and -1 mean no cap."""
        least = 0 if self.endpoint is MESSAGES else 1
        given = {name: count(self.body.get(name)) for name in self.endpoint.caps}
        return {name: cap for name, cap in given.items() if cap is not None and cap >= least}

    @property
    def thinking(self) -> int | None:
        return count(dig(self.body, "thinking", "budget_tokens"))

    @property
    def replies(self) -> int:
        """How many outputs may be billed, each up to the cap."""
        if self.endpoint not in (CHAT, COMPLETIONS):
            return 1
        asked = [self.body.get(name) for name in ("n", "best_of", "n_cmpl")]
        if any(each is not None and count(each) is None for each in asked):
            raise Refusal("refused", "its n or best_of is not a whole number")
        several = self.endpoint is COMPLETIONS and not isinstance(dig(self.items, 0), int)
        prompts = max(1, len(self.items)) if several else 1
        return prompts * max(int(each or 1) for each in asked)

    @property
    def predicted(self) -> int:
        """Predicted tokens that the model rejects are billed as output."""
        prediction = self.body.get("prediction")
        return text_bound(written(prediction)) if prediction else 0

    @cached_property
    def cache_factor(self) -> Decimal:
        """What a write to the cache may cost, as a multiple of plain input."""
        if re.search(rb'"ttl"\s*:\s*"\d+h"', self._content):
            return Decimal(2)
        return Decimal("1.25" if b'"cache_control"' in self._content else 1)

    @property
    def lacks_usage(self) -> bool:
        streamed = self.endpoint.asks_for_usage and bool(self.body.get("stream"))
        return streamed and not dig(self.body, "stream_options", "include_usage")

    def changes(self, cap: int | None, cap_names: list[str], ask_for_usage: bool) -> Json:
        """The members to replace. `cap_names` are set beside those that the client used."""
        changes: Json = {}
        if cap is not None:
            used = [name for name in self.endpoint.caps if self.body.get(name) is not None]
            limit = min(cap, *self.caps.values()) if self.caps else cap
            changes |= dict.fromkeys(cap_names, limit)
            changes |= {name: min(cap, self.caps.get(name, limit)) for name in used}
            if self.thinking and cap <= self.thinking and cap < self.caps.get("max_tokens", 0):
                budget = max(LEAST_THINKING, cap // 2)
                changes["thinking"] = self.body["thinking"] | {"budget_tokens": budget}
        if ask_for_usage:
            options = self.body.get("stream_options")
            others = options if isinstance(options, dict) else {}
            changes["stream_options"] = others | {"include_usage": True}
        return {name: value for name, value in changes.items() if self.body.get(name) != value}

    def encode(self, changes: Json) -> bytes:
        only_adds = changes and self.body and self.body.keys().isdisjoint(changes)
        if only_adds and self._content.startswith(b"{") and self._content.endswith(b"}"):
            return b"%s,%s" % (self._content[:-1], _compact(changes)[1:].encode())
        return _compact(self.body | changes).encode()

    def with_remark(self, text: str) -> "Request | None":
        """The request with words from the user at its end. None where it ends in a prefill."""
        *earlier, last = self.items or [None]
        role, content = dig(last, "role"), dig(last, "content")
        if last is None or (role == "assistant" and self.endpoint is MESSAGES):
            return None
        # Some chat templates refuse two user messages in a row.
        if role == "user" and isinstance(content, str):
            ending = [last | {"content": f"{content}\n\n{text}"}]
        elif role == "user" and isinstance(content, list):
            part = {"type": "input_text" if self.endpoint is RESPONSES else "text", "text": text}
            ending = [last | {"content": [*content, part]}]
        else:
            ending = [last, {"role": "user", "content": text}]
        body = self.body | {self.endpoint.history: earlier + ending}
        return Request(self.endpoint, self.address, self.path, body)


def read_request(endpoint: Endpoint, address: str, path: str, content: bytes) -> Request:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        if endpoint is not OTHER:
            raise Refusal("refused", "its body is not a JSON object")
        body = {}
    return Request(endpoint, address, path, body, content)


def _digest(item: Any) -> int:
    try:  # Most messages are flat, and hashing them is quicker than writing them out.
        return hash(tuple(item.items()))
    except (AttributeError, TypeError):
        return hash(_compact(item))
