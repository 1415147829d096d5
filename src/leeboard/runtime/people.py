"""Questions put to people. A run waits in its journal, for as long as the answer takes."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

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

    @property
    def id(self) -> str:
        """Short enough to type, and the same in every sitting."""
        return hashlib.blake2b(self.key.encode(errors="replace"), digest_size=3).hexdigest()

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id} | asdict(self)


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
