"""What AutoGen's AgentChat streams beside its messages."""

from leeboard.transcripts.items import Item, Json

# Parts of a message that follows whole, and events that no agent hears.
_UNSAID = (
    *("ModelClientStreamingChunkEvent", "SelectSpeakerEvent", "SelectorEvent"),
    *("MemoryQueryEvent", "UserInputRequestedEvent"),
)


def read(record: Json) -> list[Item] | None:
    return [] if record.get("type") in _UNSAID else None
