"""Where the proxy forwards to, and the environment that sends a child's calls to the proxy."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit, urlunsplit

from leeboard.errors import LeeboardError
from leeboard.models.wire import host_of

# The SDK's own variable comes first. LangChain, LiteLLM and CrewAI also read the others.
_PROVIDERS = (
    ("https://api.openai.com/v1", "/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
    (
        "https://api.anthropic.com",
        "",
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    ),
    ("", "", ("AZURE_OPENAI_ENDPOINT",)),  # It has no address unless one is given.
)
_ENDINGS = {name: ending for _, ending, names in _PROVIDERS for name in names}


def find_upstreams(environment: Mapping[str, str]) -> dict[str, str]:
    """Each variable's address: its own, else a sibling's, else the provider's."""
    upstreams: dict[str, str] = {}
    for default, _, names in _PROVIDERS:
        given = {name: url for name in names if (url := environment.get(name, "").strip())}
        for name, url in given.items():
            if not host_of(url):
                raise LeeboardError(
                    f"{name} must look like http://localhost:8000/v1. Fix it or unset it."
                )
        if fallback := next(iter(given.values()), default):
            upstreams |= {name: given.get(name, fallback) for name in names}
    return upstreams


def route_of(variable: str) -> str:
    return f"/{variable.lower()}{_ENDINGS[variable]}"


def child_environment(environment: Mapping[str, str], proxy_url: str) -> dict[str, str]:
    routes = {name: proxy_url + route_of(name) for name in find_upstreams(environment)}
    changed = {**environment, **routes}
    changed.pop("OPENAI_WEBSOCKET_BASE_URL", None)
    # Also with no proxy variable set, since a client may take one from the system's settings.
    for name, twin in (("no_proxy", "NO_PROXY"), ("NO_PROXY", "no_proxy")):
        hosts = environment.get(name) or environment.get(twin)
        changed[name] = hosts if hosts == "*" else f"{hosts},127.0.0.1" if hosts else "127.0.0.1"
    return changed


def address_for(upstreams: Mapping[str, str], path: str, query: str) -> str | None:
    """The upstream address of a path on the proxy. None unless it stays below an upstream's."""
    for variable, upstream in upstreams.items():
        rest = path.removeprefix(route_of(variable))
        if rest != path and rest.startswith("/"):
            if re.search(r"\.\.|[\\#?;\x00-\x20\x7f]|%[0-9a-fA-F]{2}|/\.(/|$)", unquote(rest)):
                return None
            parts = urlsplit(upstream)
            return urlunsplit(
                parts._replace(
                    path=parts.path.rstrip("/") + "/" + rest.lstrip("/"),
                    query="&".join(filter(None, (parts.query, query))),
                    fragment="",
                )
            )
    return None


def is_loopback(url: str) -> bool:
    host = host_of(url)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
