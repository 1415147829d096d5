"""The parts of a request whose cost the provider decides, so that no bound can be put on them."""

import re
from collections.abc import Iterator

from leeboard.models.wire import Json, dig

OWN_TOOLS = (None, "function", "custom", "namespace")
"""The request itself holds all that the model reads of these."""

# The provider describes these to the model, and the client runs them.
_CLIENT_TOOLS = (
    *("bash_", "text_editor_", "memory_", "browser_toolset_", "wait_"),
    *("computer", "local_shell", "apply_patch"),
)
_MEMBERS = {
    "web_search_options": "web search",
    "search_parameters": "web search",
    "plugins": "a gateway's plugins",
    "preset": "a gateway's preset",
    "models": "a gateway's fallback models",
    "data_sources": "server-side data sources",
    "mcp_servers": "a hosted MCP server",
    "container": "a hosted container",
    "conversation": "a conversation kept on the server",
    "background": "a background response",
    "compaction": "server-side compaction",
    "fallbacks": "server-side fallback models",
    "audio": "audio output",
    "prompt.id": "a prompt kept on the server",
    "resumption.token": "a turn resumed on the server",
    "multi_agent.enabled": "hosted subagents",
    "reasoning.experimental": "experimental reasoning",
}
_MODELS = {
    r"-search\b|deep-research|:online|(^|groq/)compound": "a model that searches the web",
    r"@preset/": "a gateway's preset",
    # xAI's API reference says that the cap applies only to visible output.
    r"\bgrok(?!.*non-reasoning)": "Grok's reasoning, which is outside the output cap,",
}
_OPAQUE = re.compile(r"audio|video|image|document_url|container_upload|compaction")


def in_settings(body: Json) -> Iterator[str]:
    for path, what in _MEMBERS.items():
        if dig(body, *path.split(".")) not in (None, False, []):
            yield what
    for pattern, what in _MODELS.items():
        if re.search(pattern, str(body.get("model"))[:200], re.IGNORECASE):
            yield what
    if (mode := dig(body, "reasoning", "mode")) not in (None, "standard"):
        yield f"the reasoning mode {mode}"
    if body.get("modalities") not in (None, [], ["text"]):
        yield "output other than text"
    if "compact" in str(body.get("context_management")):
        yield "server-side compaction"


def in_tool(tool: Json) -> Iterator[str]:
    kind = tool.get("type")
    local_shell = kind == "shell" and dig(tool, "environment", "type") in (None, "local")
    known = kind in OWN_TOOLS or str(kind).startswith(_CLIENT_TOOLS)
    if not (known or local_shell or tool.get("execution") == "client"):
        yield f"the hosted tool {kind}"


def in_part(part: Json) -> Iterator[str]:
    """For a message, an item or a block, once any inline image or file has been ruled out."""
    # vLLM takes a part with no type, and a chat message may hold `audio` or `images`.
    names = [part["type"]] if part.get("type") else [name for name in part if part[name]]
    for name in map(str, names):
        if _OPAQUE.search(name):
            yield f"a part of type {name}"
