"""Telling conversations apart, when all that shows is requests that each resend a history."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, count, islice

from rapidfuzz.distance import Postfix, Prefix

from leeboard.guards.endpoints import RESPONSES
from leeboard.guards.requests import Request
from leeboard.models.wire import Json
from leeboard.monitor.monitor import Monitor
from leeboard.monitor.turns import Finding, Turn
from leeboard.transcripts.messages import read_message, read_prompt, read_reply
from leeboard.transcripts.resend import fingerprint

MOST_IDLE = 2048
"""One that is forgotten and comes back is read again, as a new conversation."""
_MOST_READ = 4096
_OPENING = 16
_MOST_SKIPPED = 64
"""How far from a request's end to look for the last reply, where its history was rewritten."""


@dataclass(eq=False, slots=True)
class Conversation:
    name: str
    monitor: Monitor = field(default_factory=Monitor)
    keys: list[int] = field(default_factory=list)
    """The history as its last request had it."""
    prompt: int = 0
    """A digest of `keys`."""
    written: tuple[str, str] | None = None
    """Its last prompt and reply, where that prompt was a single message."""
    stuck_at: int | None = None
    """How many turns it had when it was last stuck."""
    nudged: bool = False
    stopped: str | None = None

    @property
    def trouble(self) -> Finding | None:
        """The episode that its latest exchange was part of. A loop that it has left is over."""
        is_recent = self.stuck_at is not None and self.monitor.turns - self.stuck_at <= 1
        return self.monitor.findings[-1] if is_recent else None


class Conversations:
    """A conversation has one call at a time, so twins that run together stay apart.

    Between calls it is filed under each way in which its next request could be recognised.
    Not safe across threads.
    """

    def __init__(self) -> None:
        self._names = count(1)
        self._idle: OrderedDict[Conversation, list[Hashable]] = OrderedDict()
        self._filed: dict[Hashable, dict[Conversation, None]] = {}
        self._read: dict[int, tuple[Turn, int] | None] = {}

    def take(self, request: Request) -> tuple[Conversation, list[Turn]]:
        """The conversation that a request continues or begins, and the turns that are new."""
        read = self._turns(request)
        turns = [turn for turn, _ in read if turn.role != "system"]
        keys = [key for turn, key in read if turn.role != "system"]
        chain = list(accumulate(keys, lambda a, b: hash((a, b)), initial=0))
        found, known = self._match(request, turns, keys, chain)
        alone = turns[0].text if len(turns) == 1 else None
        if found is None and alone and (grown := self._grown(alone)):
            found, new = grown
            self._unfile(found)
        elif found is None:
            opening = {name: request.body.get(name) for name in ("system", "instructions")}
            found = Conversation(str(next(self._names)))
            new = read_prompt(opening) + [turn for turn, _ in read]
        else:
            self._unfile(found)
            new = turns[known:]
        found.keys, found.prompt = keys, chain[-1]
        found.written = (alone, "") if alone else None
        return found, new

    def put_back(self, conversation: Conversation, reply: Turn | None, reply_id: object) -> None:
        keys, prompt = conversation.keys, conversation.prompt
        labels: list[Hashable] = [("unanswered", prompt)]
        if reply is not None:
            key = fingerprint(reply)
            labels = [("whole", hash((prompt, key))), ("answered", prompt), ("id", str(reply_id))]
            labels += [("tail", *keys[-1:], key), ("tail", key)]
            if conversation.written:
                conversation.written = conversation.written[0], reply.text.strip()
                labels.append(("opening", conversation.written[0][:_OPENING]))
        self._idle[conversation] = labels
        for label in labels:
            self._filed.setdefault(label, {})[conversation] = None
        if len(self._idle) > MOST_IDLE:
            self._unfile(next(iter(self._idle)))

    def _match(
        self, request: Request, turns: list[Turn], keys: list[int], chain: list[int]
    ) -> tuple[Conversation | None, int]:
        if request.follows:
            return self._latest(("id", request.follows)), 0
        ends = range(len(keys), 0, -1)
        for end in ends:
            if found := self._latest(("whole", chain[end])):
                return found, end
        for end in ends:
            # A retry, or a reply that the client rewrote before sending it back.
            if found := self._latest(("unanswered", chain[end])):
                return found, end
        for end in ends[:_MOST_SKIPPED]:
            # A history that was trimmed, summarised or edited still ends in the last exchange.
            found = self._latest(("tail", *keys[max(0, end - 2) : end]))
            if found and end <= len(found.keys) + 1 and (end > 1 or turns[0].role == "agent"):
                return found, end
        last_reply = next((end - 1 for end in ends if turns[end - 1].role == "agent"), 0)
        if last_reply and (found := self._latest(("answered", chain[last_reply]))):
            return found, last_reply + 1
        return None, 0

    def _grown(self, prompt: str) -> tuple[Conversation, list[Turn]] | None:
        """A transcript kept inside one message is the last prompt with its reply put in."""
        filed = self._filed.get(("opening", prompt[:_OPENING]), {})
        for conversation in islice(reversed(filed), _MOST_SKIPPED):
            before, reply = conversation.written or ("", "")
            if len(reply) < _OPENING or len(prompt) < len(before) + len(reply):
                continue
            start = Prefix.similarity(before, prompt)
            end = Postfix.similarity(before, prompt)
            if start + end >= len(before) and prompt.count(reply) > before.count(reply):
                added = prompt[start : start + len(prompt) - len(before)].replace(reply, "", 1)
                return conversation, [Turn("user", added.strip(), role="user")]
        return None

    def _latest(self, label: Hashable) -> Conversation | None:
        filed = self._filed.get(label)
        return next(reversed(filed)) if filed else None

    def _unfile(self, conversation: Conversation) -> None:
        for label in set(self._idle.pop(conversation)):
            del self._filed[label][conversation]
            if not self._filed[label]:
                del self._filed[label]

    def _turns(self, request: Request) -> list[tuple[Turn, int]]:
        if len(self._read) > max(_MOST_READ, 2 * len(request.items)):
            self._read.clear()
        turns: list[tuple[Turn, int]] = []
        in_pieces = request.endpoint is RESPONSES
        for item, digest in zip(request.items, request.digests, strict=True):
            if digest not in self._read:
                turn = read_message(item) if isinstance(item, dict) else None
                self._read[digest] = (turn, fingerprint(turn)) if turn else None
            if (known := self._read[digest]) is None:
                continue
            # The Responses API writes one reply as several items.
            if in_pieces and turns and _same_reply(turns[-1][0], known[0]):
                whole = _joined([turns.pop()[0], known[0]])
                known = whole, fingerprint(whole)
            turns.append(known)
        return turns


def reply_turn(reply: Json) -> Turn | None:
    try:
        turns = [turn for turn in read_reply(reply) if turn.role == "agent"]
    except RecursionError:  # Its call must still be settled.
        return None
    return _joined(turns) if turns else None


def _same_reply(first: Turn, second: Turn) -> bool:
    return first.speaker == second.speaker == "assistant"


def _joined(parts: Sequence[Turn]) -> Turn:
    return replace(
        parts[0],
        text="\n".join(part.text for part in parts if part.text),
        tool_calls=tuple(call for part in parts for call in part.tool_calls),
    )
