"""Questions put to people. A run waits in its journal, for as long as the answer takes."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from leeboard.runtime.store import Store

AskKind: TypeAlias = Literal["reply", "review"]
"""To answer a prompt, or to approve or edit a text that is about to be passed on."""


@dataclass(frozen=True, slots=True)
class Ask:
    run: str
    key: str
    kind: AskKind
    person: str
    text: str
    asked: float


def open_asks(store: Store, run: str) -> list[Ask]:
    asks: dict[str, Ask] = {}
    for event in store.events(run, "ask", "answer"):
        if event.type == "ask":
            data = event.data
            asks[event.key] = Ask(
                run, event.key, data["kind"], data["person"], data["text"], event.at
            )
        else:
            asks.pop(event.key, None)
    return list(asks.values())


def answer(store: Store, ask: Ask, text: str, who: str) -> None:
    """Journal an answer. The run takes it up when it is resumed."""
    store.append(ask.run, "answer", ask.key, {"text": text, "who": who})
