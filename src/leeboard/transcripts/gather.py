"""Putting a log's items together into conversations."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from leeboard.errors import LeeboardError
from leeboard.monitor.turns import Turn
from leeboard.transcripts.items import Call, Chat, Conversation, Item, Remark, Said, ToolRun
from leeboard.transcripts.recent import remember
from leeboard.transcripts.resend import fingerprint, new_turns
from leeboard.transcripts.spool import Spool

_LOOKAHEAD = 8
_MOST_FAULTS = 100


def gather(items: Iterable[Item], source: str) -> Iterator[Conversation]:
    """A bad record between whole conversations is raised once the rest have been given."""
    stream = iter(items)
    notes: list[str] = []
    faults: list[LeeboardError] = []
    chats = _Chats(source)
    with Spool() as spool:
        for item in stream:
            if isinstance(item, Said) and not faults:
                yield from chats.flush([])
                yield from _from_messages(chain([item], stream), source, notes, spool)
            elif isinstance(item, Chat):
                yield from chats.add(item)
            elif isinstance(item, Remark):
                notes.append(item.text)
            elif isinstance(item, LeeboardError):
                faults.append(item)
            else:
                spool.add(item)
            if len(faults) > _MOST_FAULTS:
                break
        yield from chats.flush(notes)
        # There is no telling which of several interleaved conversations lost a bad record.
        for title, events in () if faults else spool.groups():
            yield Conversation(source, title, _turns(events), list(notes))
    if len(faults) > 1:
        more = f"Over {_MOST_FAULTS}" if len(faults) > _MOST_FAULTS else len(faults)
        raise LeeboardError(f"{faults[0]} {more} lines are bad in all.")
    if faults:
        raise faults[0]


def _from_messages(
    items: Iterator[Item], source: str, notes: list[str], spool: Spool
) -> Iterator[Conversation]:
    """Messages with no conversation ids are one conversation, which needs no sorting."""
    messages = _messages(items, notes, spool)
    head = list(islice(messages, _LOOKAHEAD))
    if any(said.conversation for said in head):
        for said in chain(head, messages):
            spool.add(said)
        return
    turns = join_replies(chain(head, messages))
    yield Conversation(source, None, turns, notes)
    deque(turns, maxlen=0)


def join_replies(messages: Iterable[Said]) -> Iterator[Turn]:
    """Drop messages written twice, and join the records of one reply."""
    seen: dict[str, None] = {}
    parts: list[Turn] = []
    reply = None
    for said in messages:
        if said.uid:
            if (written := f"{said.uid} {fingerprint(said.turn)}") in seen:
                continue
            remember(seen, written, None)
        if parts and said.reply != reply:
            yield _joined(parts)
            parts = []
        if said.reply is None:
            yield said.turn
            continue
        # A tool's result can come between the records of a reply, which is billed only once.
        billed = parts[0].tokens is None if parts else said.reply in seen
        parts.append(replace(said.turn, tokens=None) if billed else said.turn)
        reply = said.reply
        remember(seen, reply, None)
    if parts:
        yield _joined(parts)


def _joined(parts: list[Turn]) -> Turn:
    return replace(
        parts[-1],
        text="\n".join(part.text for part in parts if part.text),
        tool_calls=tuple(call for part in parts for call in part.tool_calls),
        tool_results=tuple(result for part in parts for result in part.tool_results),
    )


def _messages(items: Iterable[Item], notes: list[str], spool: Spool) -> Iterator[Said]:
    for item in items:
        if isinstance(item, Said):
            yield item
        elif isinstance(item, Remark):
            notes.append(item.text)
        elif isinstance(item, LeeboardError):
            raise item
        else:
            spool.add(item)


def _turns(events: Iterator[Said | Chat | Call | ToolRun]) -> Iterator[Turn]:
    head = next(events)
    if isinstance(head, Chat):
        return iter(head.turns)
    if isinstance(head, Said):
        return join_replies(event for event in chain([head], events) if isinstance(event, Said))
    return new_turns(event for event in chain([head], events) if isinstance(event, Call | ToolRun))


class _Chats:
    """Holds each conversation back, in case the next is a later snapshot of it."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._held: Chat | None = None

    def add(self, chat: Chat) -> Iterator[Conversation]:
        if not chat.turns and not chat.beliefs:
            return
        if self._held and _extends(chat, self._held):
            self._held = chat._replace(place=self._held.place)
        elif not (self._held and _extends(self._held, chat)):
            yield from self.flush([])
            self._held = chat

    def flush(self, notes: list[str]) -> Iterator[Conversation]:
        if held := self._held:
            self._held = None
            yield Conversation(self._source, held.title, held.turns, list(notes), held.beliefs)


def _extends(longer: Chat, shorter: Chat) -> bool:
    """Two runs may begin alike, so with no id to say otherwise a snapshot adds one exchange."""
    size = len(shorter.turns)
    if not 0 < size < len(longer.turns) or longer.name != shorter.name:
        return False
    added = sum(turn.role != "tool" for turn in longer.turns[size:])
    return (added <= 2 or bool(longer.name)) and list(longer.turns[:size]) == list(shorter.turns)
