"""Anthropic's Messages API."""

from typing import ClassVar

from leeboard.errors import needs_extra
from leeboard.models import wire
from leeboard.models.base import Reply, Request, Usage
from leeboard.models.served import ServedModel
from leeboard.models.wire import Json, dig


class AnthropicModel(ServedModel):
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    address_variable = "ANTHROPIC_BASE_URL"
    default_address = "https://api.anthropic.com"
    optional: ClassVar = {
        "temperature": r"temperature",
        "output_config": r"output.(config|format)|schema|structured.output|grammar",
    }

    def _connect(self) -> object:
        with needs_extra("anthropic", self.name):
            import anthropic
        import httpx2

        options = self._http_options(httpx2)
        is_token = self._key_variable == "ANTHROPIC_AUTH_TOKEN"
        return anthropic.AsyncAnthropic(
            api_key=None if is_token else self._key or "none",
            auth_token=self._key if is_token else None,
            base_url=self._address.rstrip("/").removesuffix("/v1"),
            max_retries=0,
            timeout=options["timeout"],
            http_client=anthropic.DefaultAsyncHttpxClient(**options),
        )

    def _parameters(self, request: Request) -> Json:
        schema = wire.reply_schema(request)
        return {
            "max_tokens": request.max_tokens,
            "system": wire.system_prompt(request) or None,
            # Anthropic's scale ends at 1, where the others' ends at 2.
            "temperature": request.temperature and min(request.temperature, 1.0),
            "output_config": schema and {"format": {"type": "json_schema", "schema": schema}},
        }

    async def _send(self, request: Request, parameters: Json) -> str:
        messages = [each for each in wire.chat_messages(request) if each["role"] != "system"]
        body = {"model": self.served_name, "messages": messages, **parameters}
        return str(await self._client.post("/v1/messages", body=body, cast_to=str))

    def _read(self, body: Json) -> Reply | None:
        text = wire.text_of(body.get("content"))
        usage = messages_usage(body.get("usage"), text)
        if "content" not in body and usage is None:
            return None
        cut_off = body.get("stop_reason") in ("max_tokens", "model_context_window_exceeded")
        return Reply(text, usage, cut_off)


def messages_usage(reported: object, text: str) -> Usage | None:
    # The top-level counts leave out passes such as a compaction, which are billed too.
    passes = dig(reported, "iterations")
    passes = passes if isinstance(passes, list) and passes else [reported]
    if any(dig(each, f"{kind}_tokens") is None for each in passes for kind in ("input", "output")):
        return None
    fresh, read, written, output = (
        wire.total(dig(each, f"{kind}_tokens") for each in passes)
        for kind in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    if None in (fresh, read, written):
        return None
    return wire.believable_usage(text, wire.total([fresh, read, written]), output, read, written)
