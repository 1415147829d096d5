"""An upper bound on a request's prompt, tightened by what earlier requests were billed."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

from rapidfuzz.distance import Postfix, Prefix

from leeboard.guards import unbounded
from leeboard.guards.endpoints import COMPLETIONS, EMBEDDINGS, MESSAGES, OTHER
from leeboard.guards.media import image_bound, pdf_bound
from leeboard.guards.refusals import Unbounded
from leeboard.guards.requests import Request, written
from leeboard.models.base import Usage
from leeboard.models.bounds import TOKENS_PER_MESSAGE, TOKENS_PER_PROMPT, text_bound
from leeboard.models.served import SCHEMA_PREAMBLE
from leeboard.models.wire import Json, dig
from leeboard.transcripts.recent import remember

TOOL_PREAMBLE = {"openai": 256, "anthropic": 1024}
"""The instructions that a provider or a chat template puts round tool definitions."""
BUILT_IN_TOOL = 4000
"""The hidden definition of a tool that the provider describes and the client runs."""
BUILT_IN_TOOLSET = 8000
"""Anthropic's largest, the browser's with every member, is about 7,550 tokens."""

_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_FILES = ("file", "input_file", "document")
_HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call")
_PASSING = ("reasoning", "reasoning_content", "reasoning_details", "clear_at")


class Bills:
    """What this run's prompts and replies were billed. Not safe across threads."""

    def __init__(self) -> None:
        self._prefixes: dict[int, int] = {}
        self._stored: dict[tuple[str, str], int] = {}
        self._endings: deque[tuple[int, str, int]] = deque(maxlen=16)
        """The long last messages of recent prompts, each with what came before and the bill."""

    def bound(self, request: Request) -> tuple[int, list[str]]:
        """The bound, and the parts of the request that it leaves out because they have none.

        The start of a prompt costs no more than any billed prompt that had the same start.
        """
        body = request.body
        if request.endpoint is OTHER:
            return 0, [f"POST {request.path}"]
        if request.endpoint in (EMBEDDINGS, COMPLETIONS):
            has_media = "messages" in body or any(isinstance(i, dict) for i in request.items)
            return _plain_bound(request), ["input other than text"] if has_media else []
        meter = _Meter(request, self._stored)
        meter.gaps += unbounded.in_settings(body)
        for tool in _tools(body):
            meter.gaps += unbounded.in_tool(tool)
        prefixes = request.prefixes
        known = next(
            (n for n in reversed(range(len(prefixes))) if prefixes[n] in self._prefixes), None
        )
        tokens = meter.head() if known is None else self._prefixes[prefixes[known]]
        request.measured = {} if known is not None else {prefixes[0]: tokens}
        for n in range(known or 0, len(request.items)):
            tokens += TOKENS_PER_MESSAGE + meter.message(request.items[n])
            tokens = min([tokens, *self._edits(prefixes[n], request.items[n])])
            request.measured[prefixes[n + 1]] = tokens
        # A prompt that the server may trim says nothing of what its start costs when whole.
        if meter.gaps or body.get("context_management") or body.get("truncation") == "auto":
            request.measured = None
        return tokens, meter.gaps

    def learn(self, request: Request, usage: Usage, reply: Json, bound: int) -> None:
        scope = _scope(request)
        if isinstance(name := reply.get("id"), str):
            remember(self._stored, (scope, name), usage.total)
        for item in _objects(reply.get("output")):
            if isinstance(name := item.get("id"), str):
                # What a hosted tool found was billed as input.
                tokens = usage.total if item.get("type") in _HOSTED_CALLS else usage.output
                remember(self._stored, (scope, name), tokens)
        if request.measured is None:
            return
        if request.items and (text := _long_text(request.items[-1])):
            self._endings.append((request.prefixes[-2], text, usage.input))
        held = usage.input <= bound
        # A server may leave the reasoning of earlier turns out, but not if the history ends there.
        whole = len(request.items)
        lasting = next((n for n, item in enumerate(request.items) if _is_passing(item)), whole)
        for n, prefix in reversed(list(enumerate(request.prefixes))):
            if lasting < n < whole:
                continue
            if held and self._prefixes.get(prefix, math.inf) <= usage.input:
                break  # The shorter ones are known at least as well.
            before = request.measured.get(prefix) or self._prefixes.get(prefix, usage.input)
            remember(self._prefixes, prefix, min(before, usage.input) if held else usage.input)

    def _edits(self, prefix: int, item: Any) -> Iterator[int]:
        """Bounds for a message that is a billed one with a stretch changed, as templates give."""
        text = _long_text(item)
        for before, billed_text, bill in self._endings if text else ():
            if before == prefix:
                start = Prefix.similarity(text, billed_text)
                end = len(text) - Postfix.similarity(text[start:], billed_text[start:])
                # Whole words, since tokens may merge across a change but not across a space.
                start = max(0, text.rfind(" ", 0, start))
                end = text.find(" ", end + 1) % (len(text) + 1)
                yield bill + text_bound(text[start:end]) + 2 * TOKENS_PER_MESSAGE


def _long_text(item: Any) -> str:
    text = dig(item, "content")
    is_plain = isinstance(text, str) and item.keys() <= {"role", "content", "name"}
    return f"{item.get('role')} {item.get('name')} {text}" if is_plain and len(text) > 200 else ""


def _is_passing(item: Any) -> bool:
    """Whether a message holds something that the model reads only during its own turn."""
    if not isinstance(item, dict):
        return False
    kinds = [str(part.get("type")) for part in (item, *_objects(item.get("content")))]
    return any(map(item.get, _PASSING)) or any(k.endswith(("thinking", "reasoning")) for k in kinds)


def _scope(request: Request) -> str:
    """What the size of a history kept on the server depends on, besides the history."""
    body = request.body
    settings = dig(body, "reasoning", "context"), body.get("context_management"), body.get("image")
    return repr((request.model, *settings))


class _Meter:
    def __init__(self, request: Request, stored: dict[tuple[str, str], int]) -> None:
        self.request = request
        self.model = request.model.lower()
        self.stored = stored
        self.gaps: list[str] = []

    def head(self) -> int:
        """Everything that the model reads besides the messages."""
        request, head = self.request, self.request.head
        tokens = TOKENS_PER_PROMPT + self.hidden_prompt(_tools(head))
        for name, value in head.items():
            if name in ("system", "instructions"):
                tokens += TOKENS_PER_MESSAGE + self.content(value)
            else:
                tokens += text_bound(written(value))
        shaped = head.get("response_format") or head.get("output_format")
        if shaped or dig(head, "text", "format", "schema") or dig(head, "output_config", "format"):
            tokens += SCHEMA_PREAMBLE
        if request.endpoint is MESSAGES and head.get("thinking"):
            tokens += TOKENS_PER_PROMPT
        if request.follows:
            tokens += self.kept(request.follows, "history")
        return tokens

    def hidden_prompt(self, tools: list[Json]) -> int:
        """What the provider adds for tools, wherever in the request they are defined."""
        tokens = TOOL_PREAMBLE[self.request.endpoint.provider] if tools else 0
        for tool in tools:
            self.gaps += unbounded.in_tool(tool)
            if (kind := tool.get("type")) not in unbounded.OWN_TOOLS:
                tokens += BUILT_IN_TOOLSET if "toolset" in str(kind) else BUILT_IN_TOOL
        return tokens

    def message(self, item: Any) -> int:
        if not isinstance(item, dict):
            return self.content(item)
        kind = item.get("type")
        by_id = kind == "reasoning" and not (item.get("encrypted_content") or item.get("content"))
        if by_id or kind == "item_reference" or (not kind and item.keys() <= {"id", "type"}):
            return self.kept(item.get("id"), "an item")
        self.gaps += unbounded.in_part(item)
        rest = {
            name: value
            for name, value in item.items()
            if name not in ("role", "content", "output") and value is not None
        }
        tokens = self.content(item.get("content")) + self.content(item.get("output"))
        tokens += self.hidden_prompt(_tools(item))
        if kind in _HOSTED_CALLS:
            tokens += self.kept(item.get("id"), "a hosted tool's result")
        # Templates write a call's markup out, in about as many tokens as its JSON has bytes.
        return tokens + (text_bound(written(rest)) if rest else 0)

    def content(self, value: Any) -> int:
        if isinstance(value, list):
            return sum(self.content(part) + 1 for part in value)
        if not isinstance(value, dict):
            return 0 if value is None else text_bound(str(value))
        try:
            return self.block(value)
        except Unbounded as gap:
            self.gaps.append(gap.what)
            return 0

    def block(self, block: Json) -> int:
        kind = str(block.get("type"))
        if kind.endswith("text") and isinstance(block.get("text"), str):
            cited = block.get("citations")
            return text_bound(block["text"]) + (text_bound(written(cited)) if cited else 0)
        if kind in _IMAGES:
            return image_bound(_inline(block, "an image"), self.model)
        if kind in _FILES:
            return self.file(block)
        self.gaps += unbounded.in_part(block)
        rest = {name: value for name, value in block.items() if name != "content"}
        tokens = text_bound(written(rest)) + self.content(block.get("content"))
        tokens += self.hidden_prompt(_objects([dig(block, "tool", "definition")]))
        if kind == "tool_reference" or dig(block, "tool", "type") == "tool_reference":
            tokens += self.loaded(block.get("tool_name") or dig(block, "tool", "name"))
        return tokens + self.content(block.get("tool_references"))

    def loaded(self, name: Any) -> int:
        """A deferred tool is first billed where a message refers to it."""
        tools = _tools(self.request.body)
        named = [tool for tool in tools if tool.get("name") == name] or tools
        return text_bound(written(named)) + self.hidden_prompt(named)

    def file(self, block: Json) -> int:
        labels = [block.get(name) or "" for name in ("title", "context", "filename")]
        tokens = SCHEMA_PREAMBLE + self.content(labels)
        if dig(block, "source", "type") in ("text", "content"):
            source = block["source"]
            tokens += self.content(source.get("data") or source.get("content"))
        else:
            tokens += pdf_bound(_inline(block, "a file"), self.model)
        # Citing numbers every sentence.
        return 2 * tokens if dig(block, "citations", "enabled") else tokens

    def kept(self, name: Any, what: str) -> int:
        tokens = self.stored.get((_scope(self.request), str(name)))
        if tokens is None:
            self.gaps.append(f"{what} kept on the server by another run, model or setting")
        return tokens or 0


def _inline(block: Json, what: str) -> str:
    url = dig(block, "image_url", "url") or block.get("image_url")
    if isinstance(url, str) and url.startswith("data:"):
        return url
    data = dig(block, "source", "data") or dig(block, "file", "file_data") or block.get("file_data")
    if url or not isinstance(data, str):
        raise Unbounded(f"{what} given by URL or id")
    return data


def _plain_bound(request: Request) -> int:
    """Texts or token ids, with no chat template but the few tokens that open each."""
    items = request.items
    if all(isinstance(item, int) for item in items):
        items = [items]
    sizes = (len(item) if isinstance(item, list) else text_bound(str(item)) for item in items)
    suffix = text_bound(str(request.body.get("suffix") or ""))
    return sum(size + suffix + TOKENS_PER_MESSAGE for size in sizes)


def _tools(holder: Json) -> list[Json]:
    return _objects(holder.get("tools")) + _objects(holder.get("functions"))


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
