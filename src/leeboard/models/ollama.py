"""Ollama's native API, which unlike its `/v1` can be told how much context to hold."""

import re
from typing import ClassVar

from leeboard.errors import LeeboardError, needs_extra
from leeboard.models import wire
from leeboard.models.base import ModelError, Reply, Request
from leeboard.models.bounds import byte_bound
from leeboard.models.faults import parse_json
from leeboard.models.served import ServedModel
from leeboard.models.wire import Json, count, dig

_SMALLEST_WINDOW = 4096
_REFUSES_TO_TRUNCATE_SINCE = (0, 12, 6)


class OllamaModel(ServedModel):
    key_variables = ("OLLAMA_API_KEY",)
    address_variable = "OLLAMA_HOST"
    default_address = "http://127.0.0.1:11434"
    not_found_advice = "Check the name against `ollama list` or fetch it with `ollama pull`"
    optional: ClassVar = {"format": r"\bformat\b|schema|grammar"}
    continues_text = True
    free = True
    output_slack = 4  # It runs llama.cpp, which may pass the cap to finish a character.

    def __init__(self, name: str, base_url: str | None = None, timeout: float = 120.0) -> None:
        super().__init__(name, base_url, timeout)
        self._address = _full_address(self._address)
        self._described = False
        self._hidden_prompt = 0
        self._window = _SMALLEST_WINDOW
        self._may_truncate = True

    def _connect(self) -> object:
        with needs_extra("ollama", self.name):
            import httpx
            import ollama

        # The SDK drops an address's user name and password.
        url = httpx.URL(self._address)
        auth = (url.username, url.password) if url.userinfo else None
        headers = {"authorization": f"Bearer {self._key}"} if self._key else None
        return ollama.AsyncClient(
            self._address, auth=auth, headers=headers, **self._http_options(httpx)
        )

    async def open(self) -> None:
        await super().open()
        if self._described:
            return
        try:
            shown = await self._ask(self._http("POST", "show", {"model": self.served_name}), {})
        except ModelError as error:
            raise LeeboardError(str(error)) from None
        self._describe(parse_json(shown))
        try:
            version = dig(parse_json(await self._ask(self._http("GET", "version"), {})), "version")
        except ModelError:
            version = None
        numbers = tuple(int(number) for number in re.findall(r"\d{1,9}", str(version)))
        self._may_truncate = numbers < _REFUSES_TO_TRUNCATE_SINCE
        self._described = True

    def _describe(self, shown: object) -> None:
        family = dig(shown, "model_info", "general.architecture")
        self.context = count(dig(shown, "model_info", f"{family}.context_length")) or None
        # A Modelfile may put a system prompt and example messages before every chat.
        examples = dig(shown, "messages")
        hidden = [dig(each, "content") for each in examples] if isinstance(examples, list) else []
        texts = [wire.text_of(text) for text in (dig(shown, "system"), *hidden) if text]
        self._hidden_prompt = byte_bound(texts) - byte_bound([])

    def prompt_bound(self, request: Request) -> int:
        return super().prompt_bound(request) + (0 if request.raw else self._hidden_prompt)

    def _parameters(self, request: Request) -> Json:
        options = {
            "num_predict": request.max_tokens,
            "num_ctx": self._window_for(request),
            "temperature": request.temperature,
            "seed": wire.small_seed(request),
            "repeat_penalty": request.repetition_penalty,
        }
        return {
            "options": {name: value for name, value in options.items() if value is not None},
            "format": wire.reply_schema(request),
            "stream": False,
            "truncate": False,
            "shift": False,
        }

    def _window_for(self, request: Request) -> int:
        """A context that holds the call. Each change reloads the model, so it only doubles."""
        needed = self.prompt_bound(request) + request.max_tokens
        if self.context and needed > self.context and self._may_truncate:
            raise self._error(
                "too_long",
                f"holds {self.context} tokens, and would silently cut a longer prompt. "
                "Shorten the prompt, or upgrade Ollama, which then counts it exactly",
            )
        while self._window < needed:
            self._window *= 2
        return min(self._window, self.context or self._window)

    async def _send(self, request: Request, parameters: Json) -> str:
        body = {"model": self.served_name, **parameters}
        if request.raw:
            prompt = {"prompt": wire.raw_prompt(request), "raw": True}
            return await self._http("POST", "generate", body | prompt)
        return await self._http("POST", "chat", body | {"messages": wire.chat_messages(request)})

    async def _http(self, method: str, endpoint: str, body: Json | None = None) -> str:
        # The SDK's public methods have no way to send `truncate`, and drop `system` from `show`.
        return str((await self._client._request_raw(method, f"/api/{endpoint}", json=body)).text)

    def _read(self, body: Json) -> Reply | None:
        if "message" not in body and "response" not in body:
            return None
        text = wire.text_of(dig(body, "message", "content") or body.get("response"))
        usage = wire.believable_usage(text, body.get("prompt_eval_count"), body.get("eval_count"))
        return Reply(text, usage, body.get("done_reason") == "length" or body.get("done") is False)


def _full_address(address: str) -> str:
    """OLLAMA_HOST is often a bare host or port, and a URL is often copied with its `/v1`."""
    if "://" not in address:
        host, slash, path = address.partition("/")
        host = f"127.0.0.1{host}" if host.startswith(":") else host
        port = "" if re.search(r":\d+$", host) else ":11434"
        address = f"http://{host}{port}{slash}{path}"
    # 0.0.0.0 is where a server listens, and Windows cannot connect to it.
    return re.sub(r"/(v1|api)/?$", "", address.replace("//0.0.0.0", "//127.0.0.1", 1))
