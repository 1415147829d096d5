"""OpenAI, and any server that speaks its chat completions: vLLM, llama-server, OpenRouter."""

from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import parse_qsl

from leeboard.models import wire
from leeboard.models.base import Reply, Request, Usage
from leeboard.models.served import ServedModel
from leeboard.models.wire import Json, count, dig

OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
_UNKNOWN = (
    r"unsupported|not supported|unrecognized|unknown|unexpected|not permitted|not allowed"
    r"|extra_forbidden|deprecated|both|same time"
)


class OpenAIModel(ServedModel):
    key_variables = ("OPENAI_API_KEY",)
    address_variable = "OPENAI_BASE_URL"
    default_address = "https://api.openai.com/v1"
    continues_text = True
    optional: ClassVar = {
        "temperature": r"temperature",
        "seed": r"\bseed\b",
        "service_tier": r"service.tier",
        "response_format": r"response.format|json.schema|structured.output|grammar",
        "repetition_penalty": r"repetition_penalty",
        "repeat_penalty": r"repeat_penalty",
        # A cap is dropped only for its name: one that is too large is so under either.
        "max_tokens": rf"(?s)^(?=.*(?:{_UNKNOWN}))(?!.*max_completion_tokens.*max_tokens)"
        r".*\bmax_tokens",
        "max_completion_tokens": rf"(?s)^(?=.*(?:{_UNKNOWN}))"
        r"(?!.*\bmax_tokens.*max_completion_tokens).*max_completion_tokens",
    }

    def __init__(self, name: str, base_url: str | None = None, timeout: float = 120.0) -> None:
        super().__init__(name, base_url, timeout)
        self._official = self._host.endswith(OPENAI_HOSTS)
        # llama-server's manual says that it may pass the cap to finish a character.
        self.output_slack = 0 if self._official else 4

    def _connect(self) -> object:
        import httpx2
        import openai

        options = self._http_options(httpx2)
        address, _, query = self._address.partition("?")  # Such as Azure's api-version.
        return openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=address,
            default_query=dict(parse_qsl(query)),
            max_retries=0,
            timeout=options["timeout"],
            http_client=openai.DefaultAsyncHttpxClient(**options),
        )

    def _parameters(self, request: Request) -> Json:
        parameters: Json = dict.fromkeys(self._cap_names(request), request.max_tokens)
        parameters |= {"temperature": request.temperature, "seed": wire.small_seed(request)}
        if schema := wire.reply_schema(request):
            parameters["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": schema},
            }
        if self._official and not request.raw:
            # Left out, it would be the project's own setting, which may cost twice the list price.
            parameters["service_tier"] = "default"
        if not self._official:
            # vLLM and OpenRouter know the first name, and llama-server the second.
            names = ("repetition_penalty", "repeat_penalty")
            parameters |= dict.fromkeys(names, request.repetition_penalty)
        return parameters

    def _cap_names(self, request: Request) -> list[str]:
        """Servers silently ignore a name that they don't know, so an unknown one gets both."""
        known = ["max_tokens"] if request.raw else ["max_completion_tokens", "max_tokens"]
        names = [name for name in known if name not in self._refused]
        if not names:
            raise self._error("setup", "takes no output cap, so no budget holds. Use another")
        return names[:1] if self._official else names

    async def _send(self, request: Request, parameters: Json) -> str:
        prompt: Json
        if request.raw:
            path, prompt = "/completions", {"prompt": wire.raw_prompt(request)}
        else:
            path, prompt = "/chat/completions", {"messages": wire.chat_messages(request)}
        body = {"model": self.served_name, **prompt, **parameters}
        # Read as text, because the typed methods assume a well-formed reply.
        return str(await self._client.post(path, body=body, cast_to=str))

    def _read(self, body: Json) -> Reply | None:
        choice = dig(body, "choices", 0)
        message = dig(choice, "message")
        text = wire.text_of(
            dig(message, "content") or dig(message, "refusal") or dig(choice, "text")
        )
        usage = chat_usage(body.get("usage"), text)
        if not isinstance(choice, dict) and usage is None:
            return None
        return Reply(text, usage, cut_off=dig(choice, "finish_reason") in ("length", "max_tokens"))


def chat_usage(reported: object, text: str) -> Usage | None:
    prompt = count(dig(reported, "prompt_tokens"))
    output = count(dig(reported, "completion_tokens"))
    if prompt is None or output is None:
        return None
    # OpenAI counts reasoning within the completion. xAI and Gemini count it only in the total.
    reasoning = count(dig(reported, "completion_tokens_details", "reasoning_tokens")) or 0
    if reasoning > output:
        output += reasoning
    output = max(output, (count(dig(reported, "total_tokens")) or 0) - prompt)
    details = dig(reported, "prompt_tokens_details")
    usage = wire.believable_usage(
        text, prompt, output, dig(details, "cached_tokens"), dig(details, "cache_write_tokens")
    )
    return usage and replace(usage, cost=_routed_cost(reported))


def _routed_cost(reported: Any) -> float | None:
    """OpenRouter's own bill, which follows the host that it chose. Others' `cost` has no unit."""
    own_key = dig(reported, "is_byok")
    if not isinstance(own_key, bool):
        return None
    upstream = dig(reported, "cost_details", "upstream_inference_cost") if own_key else 0
    parts = reported.get("cost"), upstream
    is_sane = all(type(part) in (int, float) and 0 <= part < 10**6 for part in parts)
    return sum(parts) if is_sane else None
