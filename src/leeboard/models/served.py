"""What every model behind an HTTP API shares: one request a call, and failures that say why."""

import asyncio
import json
import os
import re
import sys
from abc import abstractmethod
from collections.abc import Awaitable, Mapping
from typing import Any, ClassVar

from leeboard.errors import LeeboardError
from leeboard.models import faults
from leeboard.models.base import Fault, Model, ModelError, Reply, Request
from leeboard.models.bounds import text_bound
from leeboard.models.faults import Cause, Complaint
from leeboard.models.wire import Json, count, dig, host_of, pool_limits, reply_schema

SCHEMA_PREAMBLE = 512
"""Tokens for the instructions that a provider puts round a schema."""

_ADVICE: dict[Cause, tuple[Fault, str]] = {
    "key": ("setup", "was refused access. Check the key in {key}"),
    "credit": ("setup", "has no credit left. Top up the account whose key is in {key}"),
    "model": ("setup", "was not found. {not_found}, and the address in {address}"),
    "address": ("setup", "is not at a model API. Check {address}"),
    "busy": ("rate_limit", "is busy or rate-limited"),
    "too_long": ("too_long", "cannot fit the prompt. Shorten it or use a larger model"),
    "timeout": ("timeout", "timed out"),
    "server": ("server", "failed"),
    "cut_off": ("rejected", "used up its output cap"),
    "withheld": ("rejected", "withheld its reply"),
    "rejected": ("rejected", "refused the request"),
}


class _CutOff(ModelError):
    """An empty reply that was cut off, sent as an error."""


class ServedModel(Model):
    key_variables: ClassVar[tuple[str, ...]]
    address_variable: ClassVar[str]
    default_address: ClassVar[str]
    optional: ClassVar[Mapping[str, str]]
    """Parameters that a call can do without, each with a pattern for an error that blames it."""
    not_found_advice: ClassVar[str] = "Check the name given to --model"
    continues_text: ClassVar[bool] = False

    def __init__(self, name: str, base_url: str | None = None, timeout: float = 120.0) -> None:
        self.name = name
        self.served_name = name.partition(":")[2]
        self.timeout = timeout
        address = base_url or os.environ.get(self.address_variable, "")
        self._address = address.strip() or self.default_address
        keys = {variable: os.environ.get(variable, "").strip() for variable in self.key_variables}
        self._key_variable = next(filter(keys.get, keys), self.key_variables[0])
        self._key = keys[self._key_variable]
        self._refused: set[str] = set()
        self._client: Any = None

    @abstractmethod
    def _connect(self) -> Any:
        """Import the SDK and make its client, with retries off."""

    @abstractmethod
    def _parameters(self, request: Request) -> Json:
        """The output cap and the settings, by the server's names. None is left out."""

    @abstractmethod
    async def _send(self, request: Request, parameters: Json) -> str:
        """Make one request, and return the body of its answer."""

    @abstractmethod
    def _read(self, body: Json) -> Reply | None:
        """The reply in a body, or None if it holds none."""

    async def open(self) -> None:
        if self._client is not None:
            return
        self._check_settings()
        try:
            self._client = self._connect()
        except (ImportError, OSError, ValueError) as error:
            said = re.sub(r"\S+://\S+", lambda url: faults.public_address(url[0]), str(error))
            advice = "cannot be set up. Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE, if set"
            raise LeeboardError(self._say(advice, said)) from None

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await self._disconnect(client)

    async def _disconnect(self, client: Any) -> None:
        await client.close()

    def prompt_bound(self, request: Request) -> int:
        bound = super().prompt_bound(request)
        if schema := reply_schema(request):
            bound += SCHEMA_PREAMBLE + text_bound(json.dumps(schema))
        return bound

    async def complete(self, request: Request) -> Reply:
        if request.raw and not self.continues_text:
            raise ModelError(
                "setup",
                f"{self.name} only chats, and cannot continue raw text. "
                "Use a local:, ollama: or openai: base model.",
            )
        await self.open()
        parameters = {
            name: value
            for name, value in self._parameters(request).items()
            if value is not None and name not in self._refused
        }
        try:
            answer = await self._ask(self._send(request, parameters), parameters)
        except _CutOff:
            return Reply("", cut_off=True)
        body = faults.parse_json(answer)
        if error := dig(body, "error") or dig(body, "choices", 0, "error"):
            raise self._error_in_success(body, error)
        if isinstance(body, dict) and (reply := self._read(body)):
            return reply
        said = Complaint(200, answer).message
        raise self._error("server", f"sent no reply. If this lasts, check {self._where}", said)

    async def _ask(self, call: Awaitable[str], parameters: Json) -> str:
        callers_error = sys.exception()
        try:
            # The SDKs time each read, which a server that trickles bytes would never trip.
            async with asyncio.timeout(self.timeout):
                return await call
        except Exception as error:
            failure = self._failure(faults.chain(error, callers_error), parameters)
        # Raised out here, so that no traceback can show the SDK's unredacted exception.
        raise failure

    def _failure(self, chain: list[BaseException], parameters: Json) -> ModelError:
        if complaint := faults.complaint_in(chain):
            return self._learn(complaint, parameters) or self._explain(complaint)
        said = next((str(link) for link in reversed(chain) if str(link)), "")
        if faults.never_connected(chain):
            advice = f"cannot be reached. Check that the server is up, and {self._where}"
            return self._error("unreachable", advice, said)
        if faults.timed_out(chain):
            return self._error("timeout", f"did not answer within {self.timeout:g} s")
        return self._error("server", "broke off or sent an unreadable reply", said)

    def _learn(self, complaint: Complaint, parameters: Json) -> ModelError | None:
        """Drop a parameter that the server blames, and ask for the call to be made again.

        The blame is judged against what this call sent, so calls that were in flight together
        all get their second try, and no call is retried for a parameter that it left out.
        """
        if complaint.status not in (400, 422) or complaint.cause != "rejected":
            return None
        if (name := complaint.blames(self.optional, parameters)) is None:
            return None
        self._refused.add(name)
        what = f"does not take {name}, now left out"
        return ModelError("rate_limit", self._say(what, complaint.message), retry_after=0)

    def _explain(self, complaint: Complaint) -> ModelError:
        fault, advice = _ADVICE[complaint.cause]
        advice = advice.format(
            key=self._key_variable, address=self._where, not_found=self.not_found_advice
        )
        said = f"HTTP {complaint.status}: {complaint.message}".removesuffix(": ")
        kind = _CutOff if complaint.cause == "cut_off" else ModelError
        billed = complaint.may_be_billed(self._host)
        return kind(fault, self._say(advice, said), complaint.retry_after, billed=billed)

    def _error_in_success(self, body: Json, error: Any) -> ModelError:
        """A gateway such as OpenRouter sends its 200 before it knows how the call went."""
        status = count(dig(error, "code")) or 500
        began = body.get("choices") or body.get("usage")
        return self._explain(Complaint(500 if began or status < 400 else status, json.dumps(error)))

    def _error(self, fault: Fault, what: str, said: str = "") -> ModelError:
        return ModelError(fault, self._say(what, said))

    def _say(self, what: str, said: str) -> str:
        message = f"{self.name} at {faults.public_address(self._address)} {what}."
        if said := faults.quote(said, [self._key, *faults.credentials_in(self._address)]):
            message += f" ({said})"
        return message

    @property
    def _where(self) -> str:
        return f"--base-url or {self.address_variable}"

    @property
    def _host(self) -> str:
        return host_of(self._address)

    def _check_settings(self) -> None:
        variable = self._key_variable
        if not self.served_name.strip():
            raise LeeboardError(f"'{self.name}' names no model. Write it as provider:name.")
        if not self._host:
            raise LeeboardError(
                f"The address for {self.name} is not a valid http:// or https:// URL. "
                f"Fix {self._where}; it should look like {self.default_address}"
            )
        if not re.fullmatch(r"[ -~]*", self._key):
            raise LeeboardError(f"{variable} holds characters that no key has. Copy the key again.")
        if not (self._key or self.free) and self._host == host_of(self.default_address):
            raise LeeboardError(
                f"{self.name} needs a key. Set {variable}, or name a server in {self._where}."
            )

    def _http_options(self, http: Any) -> Json:
        """Client settings for `http`, which is the `httpx` or `httpx2` module."""
        return {
            # Connecting gives up first, so that a call that was never sent is known to be free.
            "timeout": http.Timeout(self.timeout, connect=min(10.0, self.timeout / 2)),
            "limits": pool_limits(http),
        }
