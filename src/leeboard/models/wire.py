"""Values that every provider's requests and replies share."""

from collections.abc import Iterable
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from leeboard.files.text import well_formed
from leeboard.models.base import Field, Request, Usage

Json: TypeAlias = dict[str, Any]

_MOST_TOKENS = 10**9
"""No call is this large: such a count is a bug, such as -1 read as unsigned."""


def host_of(url: str) -> str:
    """Empty unless the address is a well-formed http:// or https:// URL."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        return ""
    return (parts.hostname or "") if usable and url.isprintable() else ""


def pool_limits(http: Any) -> Any:
    """For `httpx` or `httpx2`. Concurrency is limited elsewhere.

    Servers commonly hang up after 5 idle seconds, and a request that crosses with that would be
    charged as lost.
    """
    return http.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=4.0)


def chat_messages(request: Request) -> list[Json]:
    return [{"role": each.role, "content": well_formed(each.content)} for each in request.messages]


def raw_prompt(request: Request) -> str:
    return well_formed("\n".join(message.content for message in request.messages))


def system_prompt(request: Request) -> str:
    return well_formed("\n\n".join(m.content for m in request.messages if m.role == "system"))


def small_seed(request: Request) -> int | None:
    """Gemini takes 31 bits, and llama.cpp reads -1 as 'random'."""
    return None if request.seed is None else request.seed % 2**31


def reply_schema(request: Request) -> Json | None:
    """The JSON schema to enforce, in the subset that every provider's strict mode accepts."""
    if not (request.insist and request.form) or request.raw:
        return None
    return _object({field.name: _member(field) for field in request.form})


def _member(field: Field) -> Json:
    match field.kind:
        case "text":
            return {"type": "string"}
        case "number":
            return {"type": "number"}
        case "choice":
            return {"type": "string", "enum": list(field.options)}
        case "probabilities" | "scores":
            return _object({option: {"type": "number"} for option in field.options})


def _object(members: Json) -> Json:
    return {
        "type": "object",
        "properties": members,
        "required": list(members),
        "additionalProperties": False,
    }


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None wherever the reply has another shape."""
    for step in path:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            value = value[step] if isinstance(value, list) and len(value) > step else None
    return value


def text_of(content: Any) -> str:
    """The text of a string or of a list of parts, without the parts that are thinking."""
    parts = content if isinstance(content, list) else [content]
    texts = (
        part if isinstance(part, str) else dig(part, "text") or dig(part, "refusal")
        for part in parts
        if dig(part, "type") not in ("thinking", "reasoning") and not dig(part, "thought")
    )
    return well_formed("".join(text for text in texts if isinstance(text, str)))


def count(value: Any) -> int | None:
    if type(value) in (int, float) and 0 <= value < _MOST_TOKENS and value == int(value):
        return int(value)
    return None


def total(parts: Iterable[Any]) -> int | None:
    """The sum of the counts that are present, or None if any of them is nonsense."""
    counts = [count(part) for part in parts if part is not None]
    return None if None in counts else sum(filter(None, counts))


def believable_usage(
    text: str, prompt: Any, output: Any, cache_read: Any = None, cache_write: Any = None
) -> Usage | None:
    """Usage that can be settled on. None leaves the call charged at its reservation."""
    prompt, output = count(prompt), count(output)
    cached = total([cache_read, cache_write])
    if not prompt or output is None or (text and not output) or cached is None or cached > prompt:
        return None
    return Usage(prompt, output, count(cache_read) or 0, count(cache_write) or 0)
