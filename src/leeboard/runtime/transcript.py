"""A stored run as a conversation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from leeboard.monitor.turns import ToolCall, ToolResult, Turn
from leeboard.runtime.store import Event, Store


def turn_json(turn: Turn, conversation: str = "") -> dict[str, Any]:
    """The data of a `turn` event. Guarded runs and duets may hold several conversations."""
    return asdict(turn) | {"conversation": conversation}


def turn_of(event: Event) -> Turn:
    data = event.data
    return Turn(
        data["speaker"],
        data["text"],
        tuple(ToolCall(**call) for call in data["tool_calls"]),
        tuple(ToolResult(**result) for result in data["tool_results"]),
        data["tokens"],
        data["role"],
    )


def run_conversations(store: Store, run: str) -> dict[str, Iterator[Turn]]:
    """Each conversation's turns by its name, read as they are asked for."""
    places: defaultdict[str, list[int]] = defaultdict(list)
    for event in store.events(run, "turn"):
        places[event.data["conversation"]].append(event.seq)
    return {
        name: map(turn_of, map(partial(store.event, run), seqs)) for name, seqs in places.items()
    }
