"""Google's Gemini API."""

import re
from importlib import import_module
from typing import Any, ClassVar

from leeboard.errors import needs_extra
from leeboard.models import wire
from leeboard.models.base import Reply, Request, Usage
from leeboard.models.served import ServedModel
from leeboard.models.wire import Json, count, dig

_ONE_PLAIN_REQUEST = {
    "automatic_continuation": False,
    "automatic_function_calling": {"disable": True},
    "should_return_http_response": True,
}


class GoogleModel(ServedModel):
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    address_variable = "GOOGLE_GEMINI_BASE_URL"
    default_address = "https://generativelanguage.googleapis.com"
    optional: ClassVar = {
        "temperature": r"temperature",
        "seed": r"\bseed\b",
        "response_json_schema": r"schema|json mode|response.mime.type",
        "system_instruction": r"(developer|system).instruction",
    }

    def _connect(self) -> object:
        with needs_extra("google", self.name):
            # `from google import` gives another error where protobuf has made the namespace.
            genai = import_module("google.genai")
        import httpx2

        options = self._http_options(httpx2)

        async def restore_timeouts(request: httpx2.Request) -> None:
            # The SDK overrides the client's timeouts, and so the shorter one for connecting.
            request.extensions["timeout"] = options["timeout"].as_dict()

        # With a client of its own choosing, the SDK may resend after a broken connection.
        self._http = httpx2.AsyncClient(event_hooks={"request": [restore_timeouts]}, **options)
        versioned = re.fullmatch(r"(.*)/(v1|v1beta|v1alpha)/?", self._address)
        return genai.Client(
            vertexai=False,
            api_key=self._key or "none",
            http_options=genai.types.HttpOptions(
                base_url=versioned[1] if versioned else self._address,
                api_version=versioned[2] if versioned else None,
                httpx_async_client=self._http,
                retry_options=genai.types.HttpRetryOptions(attempts=1),
            ),
        )

    async def _disconnect(self, client: Any) -> None:
        client.close()
        await self._http.aclose()

    def _parameters(self, request: Request) -> Json:
        return {
            "max_output_tokens": request.max_tokens,
            "system_instruction": wire.system_prompt(request) or None,
            "temperature": request.temperature,
            "seed": wire.small_seed(request),
            "response_json_schema": wire.reply_schema(request),
        }

    async def _send(self, request: Request, parameters: Json) -> str:
        config = parameters | _ONE_PLAIN_REQUEST
        if "response_json_schema" in config:
            config["response_mime_type"] = "application/json"
        # A model that takes no system instruction, such as Gemma, hears it from the user.
        contents = [
            {
                "role": "model" if each["role"] == "assistant" else "user",
                "parts": [{"text": each["content"]}],
            }
            for each in wire.chat_messages(request)
            if each["role"] != "system" or "system_instruction" not in config
        ]
        response = await self._client.aio.models.generate_content(
            model=self.served_name, contents=contents, config=config
        )
        return response.sdk_http_response.body or ""

    def _read(self, body: Json) -> Reply | None:
        candidate = dig(body, "candidates", 0)
        text = wire.text_of(dig(candidate, "content", "parts"))
        usage = _usage(body.get("usageMetadata"), text)
        if not (isinstance(candidate, dict) or usage or dig(body, "promptFeedback", "blockReason")):
            return None
        return Reply(text, usage, dig(candidate, "finishReason") in ("MAX_TOKENS", "CONTINUATION"))


def _usage(reported: object, text: str) -> Usage | None:
    prompt = count(dig(reported, "promptTokenCount"))
    said = dig(reported, "candidatesTokenCount")
    output = wire.total([said, dig(reported, "thoughtsTokenCount")])
    whole = count(dig(reported, "totalTokenCount"))
    # Gemini leaves out a count of zero, so only the total tells zero from missing.
    if prompt is None or output is None or (not said and (text or not whole)):
        return None
    output = max(output, (whole or 0) - prompt)
    return wire.believable_usage(text, prompt, output, dig(reported, "cachedContentTokenCount"))
