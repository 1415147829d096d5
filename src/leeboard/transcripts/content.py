"""A message's content: a string, or the blocks of Anthropic, OpenAI, Gemini, Bedrock or OTel."""

import zlib
from dataclasses import dataclass, field
from typing import Any

from leeboard.monitor.turns import Role, ToolCall, ToolResult, Turn
from leeboard.transcripts.items import Json
from leeboard.transcripts.values import as_text, first, label, mapping, unpacked

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "tool-response"), "tool"),
    **dict.fromkeys(("tool_result", "tool_response", "function_response"), "tool"),
}
_CALLS = {"tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call", "function_call"}
_RESULTS = ("tool_result", "tool-result", "tool_call_response", "function_call_output")
_THOUGHTS = {"thinking", "redacted_thinking", "reasoning", "reasoningContent"}
_MEDIA = ("image", "audio", "video", "file", "document", "blob", "inline_data", "inlineData")
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id", "toolCallId", "toolUseId", "id")


@dataclass(slots=True)
class Content:
    texts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    def turn(self, speaker: str, role: Role, tokens: int | None = None) -> Turn:
        """Tool output takes the role "tool", even where the format files it under the user."""
        text = self.text
        if role == "tool" and not self.results:
            return Turn(speaker, "", tuple(self.calls), (ToolResult(text),), tokens, role)
        if self.results and not self.calls and (role == "user" or not text):
            speaker, role = "tool" if role == "user" else speaker, "tool"
        return Turn(speaker, text, tuple(self.calls), tuple(self.results), tokens, role)


def role_of(name: str) -> Role:
    return ROLES.get(name.lower(), "agent")


def read_content(value: Any) -> Content:
    content = Content()
    for block in value if isinstance(value, list) else [value]:
        if isinstance(block, dict):
            _add_block(content, block)
        elif block is not None:
            content.texts.append(as_text(block))
    return content


def output_text(value: Any) -> str:
    """A tool's output, which may be content blocks or any data at all."""
    if isinstance(value, list) and all(isinstance(b, dict) and _is_block(b) for b in value):
        return read_content(value).text if value else "[]"
    return as_text(value)


def tool_call(record: Json) -> ToolCall:
    inner = mapping(record.get("function")) or record
    name = label(first(inner, "name", "function_name", "toolName", "tool_name", "function", "tool"))
    arguments = first(inner, "arguments", "args", "input", "parameters")
    return ToolCall(name or "tool", arguments_text(arguments), label(first(record, *_CALL_IDS)))


def arguments_text(value: Any) -> str:
    """Equal arguments give equal text, however their JSON was spaced or ordered."""
    return as_text(unpacked(value))


def tool_result(record: Json) -> ToolResult:
    output = output_text(first(record, "content", "output", "response", "result", "text"))
    error = record.get("error")
    if error and not output:
        output = as_text(mapping(error).get("message", error))
    failed = error or first(record, "is_error", "isError") or record.get("status") == "error"
    return ToolResult(output, label(first(record, *_CALL_IDS)), bool(failed))


def _is_block(block: Json) -> bool:
    kind = str(block.get("type"))
    return kind.endswith("text") or kind in _MEDIA or block.keys() == {"text"}


def _add_block(content: Content, block: Json) -> None:
    kind = str(block.get("type") or next(iter(block), ""))
    if kind in _THOUGHTS or block.get("thought") is True:
        return
    if kind in _CALLS:
        content.calls.append(tool_call(block))
    elif kind.endswith(_RESULTS):
        content.results.append(tool_result(block))
    elif call := mapping(first(block, "functionCall", "function_call", "toolUse")):
        content.calls.append(tool_call(call))
    elif result := mapping(first(block, "functionResponse", "function_response", "toolResult")):
        content.results.append(tool_result(result))
    elif isinstance(text := first(block, "text", "refusal"), str):
        content.texts.append(text)
    elif kind == "text":
        content.texts.append(as_text(first(block, "content") or mapping(text).get("value")))
    elif medium := next((name for name in _MEDIA if name in kind), None):
        # Two screenshots must differ, without their bytes being read as words.
        digest = zlib.crc32(as_text(block).encode("utf-8", "replace"))
        content.texts.append(f"[{medium} {digest:08x}]")
    else:
        content.texts.append(as_text(block))
