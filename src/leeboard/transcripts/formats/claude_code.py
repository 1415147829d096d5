"""Claude Code's session files and its `--output-format stream-json`."""

from leeboard.transcripts.items import Item, Json, Said
from leeboard.transcripts.messages import read_message
from leeboard.transcripts.values import first, label, mapping

_BOOKKEEPING = (
    *("summary", "file-history-snapshot", "queue-operation", "progress", "attachment", "result"),
    *("system", "stream_event", "custom-title", "ai-title", "last-prompt", "permission-mode"),
    *("rate_limit_event", "conversation_reset"),
)
_MARKS = frozenset(("sessionId", "session_id", "uuid", "leafUuid", "messageId"))


def read(record: Json) -> list[Item] | None:
    kind = record.get("type")
    if kind is None or _MARKS.isdisjoint(record) or "speaker" in record or "role" in record:
        return None
    if kind in _BOOKKEEPING or record.get("isMeta"):
        return []
    message = mapping(record.get("message"))
    if kind not in ("user", "assistant") or not (turn := read_message(message)):
        return None
    session = label(first(record, "sessionId", "session_id"))
    subagent = label(record.get("parent_tool_use_id"))
    if record.get("isSidechain"):
        subagent = label(record.get("agentId")) or "sidechain"
    conversation = f"{session}/{subagent}" if subagent else session
    # A reply takes a line for each block, and each line states the whole reply's usage.
    return [Said(turn, conversation, label(record.get("uuid")), label(message.get("id")))]
