"""Questions put to people. A run waits in its journal, for as long as the answer takes."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

from leeboard.runtime.results import timestamp
from leeboard.runtime.store import Store

AskKind: TypeAlias = Literal["reply", "review"]
"""To answer a prompt, or to approve or edit a text that is about to be passed on."""


@dataclass(frozen=True, slots=True)
class Ask:
    """A question that a run is waiting to have answered."""

    id: str
    """Short enough to type, and the same in every sitting."""
    run: str
    kind: AskKind
    person: str
    text: str
    asked: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def open_asks(store: Store, run: str) -> list[Ask]:
    return list(_open(store, run).values())


def answer(store: Store, ask: Ask, text: str, who: str) -> None:
    """Journal an answer. The run takes it up when it is resumed."""
    key = next(key for key, each in _open(store, ask.run).items() if each == ask)
    store.append(ask.run, "answer", key, {"text": text, "who": who})


def _open(store: Store, run: str) -> dict[str, Ask]:
    asks = {}
    with store.parsing(run):
        for event in store.events(run, "ask", "answer"):
            if event.type == "ask":
                name = hashlib.blake2b(event.key.encode(), digest_size=4).hexdigest()
                kind, person, text = (event.data[field] for field in ("kind", "person", "text"))
                asks[event.key] = Ask(name, run, kind, person, text, timestamp(event.at))
            else:
                asks.pop(event.key, None)
    return asks
