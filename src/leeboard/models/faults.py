"""What a provider's failure means for the budget, and how to say it without giving away a key."""

import json
import math
import os
import re
import time
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal, TypeAlias
from urllib.parse import parse_qsl, unquote, urlsplit

from leeboard.models.wire import dig

Cause: TypeAlias = Literal[
    "key",
    "credit",
    "model",
    "address",
    "busy",
    "too_long",
    "timeout",
    "server",
    "cut_off",  # the model used up its cap, which OpenAI may report as an error
    "withheld",  # a filter or a validator stopped the reply, after the model had done work
    "rejected",
]

LONGEST_QUOTE = 300
SHORTEST_SECRET = 12
"""Below this, a value is more likely a placeholder such as "none", which is also a word."""
_LONGEST_BODY = 20_000

_AZURE_HOSTS = (".azure.com", ".azure-api.net")
_WORDINGS: tuple[tuple[Cause, str], ...] = (
    ("cut_off", r"could not finish the .{1,20} because max_tokens"),
    ("withheld", r"content_filter|failed_generation"),
    (
        "credit",
        r"insufficient[_ ](quota|credits|balance)|credit balance is too low|billing_(hard_limit|not"
        r"_active|error)|reached your specified .{0,20}usage limits|credit_balance_exhausted"
        r"|spend_limit_(reached|exceeded)",
    ),
    ("key", r"api[_ ]key[_ ](not valid|invalid|expired)|(invalid|incorrect)[_ ]api[_ ]key"),
    (
        "too_long",
        r"context[_ ](length|size|window|limit)|(prompt|input) is too long|maximum model length"
        r"|input token count.{0,30} exceeds|maximum prompt length|reduce the length of"
        r"|request too large|string_above_max_length|`inputs` tokens \+ `max_new_tokens`",
    ),
    (
        "model",
        r"model_not_found|not a valid model|(invalid|unknown) model|no such model"
        r"|model\b.{0,100} (does not exist|not found)",
    ),
    ("rejected", r"flagged|moderation"),
)
_STATUSES: dict[int, Cause] = {
    401: "key",
    402: "credit",
    403: "key",
    404: "model",
    405: "address",
    407: "address",
    408: "timeout",
    409: "busy",
    413: "too_long",
    429: "busy",
    498: "busy",  # Groq's flex tier is full.
    499: "timeout",
    529: "busy",
}
# By name, because the SDKs use two HTTP libraries whose exceptions share no base.
_NEVER_CONNECTED = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"}


@dataclass(frozen=True, slots=True)
class Complaint:
    """An error that a server sent."""

    status: int
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def cause(self) -> Cause:
        text = self.body[:_LONGEST_BODY].lower()
        if self.status >= 500:
            # Whatever a 5xx says, work may have been billed, unless no model was there to do it.
            return "busy" if "loading model" in text else _STATUSES.get(self.status, "server")
        if self.status < 400:
            return "address"
        if self.status in (401, 402, 408, 499):
            return _STATUSES[self.status]
        for cause, wording in _WORDINGS:
            if re.search(wording, text) and (self.status != 429 or cause in ("credit", "too_long")):
                return cause
        return _STATUSES.get(self.status, "rejected")

    def may_be_billed(self, host: str) -> bool:
        """Azure also charges for a prompt that it finds too long. A 303 follows finished work."""
        cause = self.cause
        if cause == "too_long":
            return self.status == 400 and host.endswith(_AZURE_HOSTS)
        return cause in ("server", "timeout", "cut_off", "withheld") or self.status == 303

    def blames(self, patterns: Mapping[str, str], sent: Container[str]) -> str | None:
        """Of the parameters that were sent, the one whose pattern matches first."""
        said = self.message[:_LONGEST_BODY]
        blamed = [
            (found.start(), name)
            for name, pattern in patterns.items()
            if name in sent and (found := re.search(pattern, said, re.IGNORECASE))
        ]
        return min(blamed)[1] if blamed else None

    @property
    def retry_after(self) -> float | None:
        """Seconds to wait, from a header in any of its three forms or from Gemini's body."""
        header = self.headers.get("retry-after", "")
        in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', self.body)
        for text, unit in (
            (self.headers.get("retry-after-ms", ""), 1000),
            (header, 1),
            (in_body[1] if in_body else "", 1),
        ):
            if re.fullmatch(r"\d+(\.\d*)?", text.strip()) and math.isfinite(float(text)):
                return float(text) / unit
        try:
            date = parsedate_tz(header)
            return max(0.0, mktime_tz(date) - time.time()) if date else None
        except (ValueError, OverflowError):
            return None

    @property
    def message(self) -> str:
        """The server's own sentence, out of its JSON or HTML wrapping."""
        found = parse_json(self.body)
        if found is None:
            title = re.search(r"<title>([^<]*)", self.body[:_LONGEST_BODY], re.IGNORECASE)
            return title[1] if title else self.body
        if isinstance(found, list) and found:
            found = found[0]
        for key in ("error", "detail", "message"):
            if isinstance(found, dict) and found.get(key):
                found = found[key]
        found = dig(found, "detail") or found
        if isinstance(found, list):
            # A validation error may echo the whole request, with every parameter's name in it.
            found = [{**each, "input": "…"} if dig(each, "input") else each for each in found]
        return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def chain(error: BaseException, until: BaseException | None) -> list[BaseException]:
    """An SDK's exception and those that it wraps, short of one that the caller is handling."""
    links = [error]
    while (link := links[-1].__cause__ or links[-1].__context__) and link not in (until, *links):
        links.append(link)
    return links


def complaint_in(links: list[BaseException]) -> Complaint | None:
    for link in links:
        response: Any = getattr(link, "response", None)
        if getattr(response, "status_code", 0) >= 300:
            return Complaint(response.status_code, response.text, response.headers)
    return None


def never_connected(links: list[BaseException]) -> bool:
    return any(type(link).__name__ in _NEVER_CONNECTED for link in links)


def timed_out(links: list[BaseException]) -> bool:
    return any("Timeout" in type(link).__name__ for link in links)


def public_address(url: str) -> str:
    """The address without its user name, password and query, which may be credentials."""
    return re.sub(r"[?#].*", "", re.sub(r"(^|(?<=//))[^/]*@", "", url, count=1))


def credentials_in(url: str) -> list[str]:
    parts = urlsplit(url)
    written = [parts.username or "", parts.password or ""]
    return [*written, *map(unquote, written), *(value for _, value in parse_qsl(parts.query))]


def secrets_in_environment() -> list[str]:
    endings = ("KEY", "TOKEN", "SECRET", "PASSWORD")
    values = (value for name, value in os.environ.items() if name.upper().endswith(endings))
    return [value.strip() for value in values if len(value.strip()) >= SHORTEST_SECRET]


def quote(text: str, secrets: Iterable[str]) -> str:
    """A server's words, fit for a message: no secret, no control character, one short line."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= 8:
            text = text.replace(secret, "[hidden]")
        elif secret:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[hidden]", text)
    # Servers also echo a whole header, or a key with only its middle starred out.
    text = re.sub(
        r"\b(?:Bearer|Basic) [\w.~+/=-]{8,}|\b(?:sk-|AIza)[\w*.-]{8,}",
        "[hidden]",
        text[:_LONGEST_BODY],
    )
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line[:LONGEST_QUOTE] + "…" if len(line) > LONGEST_QUOTE else line
