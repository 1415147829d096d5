"""A stored run as a conversation."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from leeboard.monitor.turns import ToolCall, ToolResult, Turn
from leeboard.runtime.store import Store


def turn_json(turn: Turn, conversation: str = "") -> dict[str, Any]:
    """The data of a `turn` event. Only guarded runs hold more than one conversation."""
    return asdict(turn) | {"conversation": conversation}


def run_turns(store: Store, run: str, conversation: str | None = None) -> Iterator[Turn]:
    for event in store.events(run, "turn"):
        data = event.data
        if conversation is None or data["conversation"] == conversation:
            yield Turn(
                data["speaker"],
                data["text"],
                tuple(ToolCall(**call) for call in data["tool_calls"]),
                tuple(ToolResult(**result) for result in data["tool_results"]),
                data["tokens"],
                data["role"],
            )


def run_conversations(store: Store, run: str) -> list[str]:
    return list(dict.fromkeys(event.data["conversation"] for event in store.events(run, "turn")))
