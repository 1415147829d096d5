"""Reading a stream of server-sent events as it passes, to learn its reply and its usage."""

from typing import Any

from leeboard.guards.endpoints import MESSAGES, Endpoint
from leeboard.models.faults import parse_json
from leeboard.models.wire import Json, dig

_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


class StreamReader:
    """Rebuilds the body that the call would have had without streaming. No I/O."""

    def __init__(self, endpoint: Endpoint, hide_usage: bool) -> None:
        self.ended = False
        """The last event has come."""
        self.answered = False
        """The model has finished, so that at most the usage is still to come."""
        self._endpoint = endpoint
        self._hide_usage = hide_usage
        self._partial: list[bytes] = []
        self._dropping = False
        self._reply: Json = {}
        self._usage: Any = None
        self._blocks: dict[Any, Json] = {}
        self._pieces: dict[Any, list[str]] = {}

    def feed(self, chunk: bytes) -> bytes:
        """What to pass on. Only part of a line is ever kept back, which no client could use."""
        passed = []
        for piece in chunk.splitlines(keepends=True):
            self._partial.append(piece)
            if piece.endswith((b"\n", b"\r")):
                line, self._partial = b"".join(self._partial), []
                blank = not line.strip()
                self._dropping = self._dropping if blank else not self._read(line)
                if not self._dropping:
                    passed.append(line)
        return b"".join(passed) if self._hide_usage else chunk

    def finish(self) -> bytes:
        """At the stream's clean end: whatever was kept back."""
        line, self._partial = b"".join(self._partial), []
        keep = self._read(line)
        self.ended = self.ended or self.answered
        return line if keep and self._hide_usage else b""

    @property
    def reply(self) -> Json:
        """It holds usage only if that is final: some servers send running totals."""
        reply = dict(self._reply)
        texts = {key: "".join(pieces) for key, pieces in self._pieces.items()}
        if self._endpoint is MESSAGES:
            reply["content"] = [
                block | {"input" if "input" in block else "text": texts[key]}
                if texts.get(key)
                else block
                for key, block in self._blocks.items()
            ]
        elif self._endpoint.asks_for_usage:
            calls = [
                {"id": call["id"], "function": {"name": call["name"], "arguments": texts.get(key)}}
                for key, call in self._blocks.items()
            ]
            message = {"role": "assistant", "content": texts.get("text"), "tool_calls": calls}
            reply["choices"] = [{"message": message, "finish_reason": reply.get("finish_reason")}]
        return reply | {"usage": self._usage if self.ended else None}

    def _read(self, line: bytes) -> bool:
        """Whether the client may see this line."""
        if not line.startswith(b"data:"):
            return True
        data = line[5:].strip()
        event = parse_json(data.decode(errors="replace"))
        self.ended = self.ended or data == b"[DONE]"
        if not isinstance(event, dict):
            return True
        if self._endpoint.asks_for_usage:
            self._read_chunk(event)
            return bool(event.get("choices") or event.get("error") or not event.get("usage"))
        if self._endpoint is MESSAGES:
            self._read_message_event(event)
        elif event.get("type") in _LAST_EVENTS and isinstance(event.get("response"), dict):
            self._reply = event["response"]
            self._usage = self._reply.get("usage")
        self.ended = self.ended or event.get("type") in _LAST_EVENTS
        return True

    def _read_chunk(self, chunk: Json) -> None:
        self._usage = chunk.get("usage") or dig(chunk, "x_groq", "usage") or self._usage
        if tier := chunk.get("service_tier"):
            self._reply["service_tier"] = tier
        choice = dig(chunk, "choices", 0)
        if choice is None or dig(choice, "index"):
            return
        if reason := dig(choice, "finish_reason"):
            self._reply["finish_reason"], self.answered = reason, True
        self._add("text", dig(choice, "delta", "content") or dig(choice, "text"))
        calls = dig(choice, "delta", "tool_calls")
        for call in calls if isinstance(calls, list) else ():
            key = str(dig(call, "index"))
            self._blocks.setdefault(
                key, {"id": dig(call, "id"), "name": dig(call, "function", "name")}
            )
            self._add(key, dig(call, "function", "arguments"))

    def _read_message_event(self, event: Json) -> None:
        kind, key = event.get("type"), str(event.get("index"))
        if kind == "message_start" and isinstance(event.get("message"), dict):
            self._reply = event["message"]
        elif kind == "content_block_start" and isinstance(event.get("content_block"), dict):
            self._blocks[key] = event["content_block"]
        elif kind == "content_block_delta":
            self._add(key, dig(event, "delta", "text") or dig(event, "delta", "partial_json"))
        elif kind == "message_delta" and isinstance(later := event.get("usage"), dict):
            earlier = self._usage or self._reply.get("usage")
            # The input may be left out as unchanged. An earlier count of the output is stale.
            known = (earlier if isinstance(earlier, dict) else {}) | {"output_tokens": None}
            self._usage = known | {name: n for name, n in later.items() if n is not None}
            if reason := dig(event, "delta", "stop_reason"):
                self._reply["stop_reason"], self.answered = reason, True

    def _add(self, key: str, piece: Any) -> None:
        if isinstance(piece, str):
            self._pieces.setdefault(key, []).append(piece)
