"""What `leeboard export` writes: a line for each run, then one for each event in its journal."""

from leeboard.monitor.turns import Turn
from leeboard.transcripts.content import role_of, tool_call, tool_result
from leeboard.transcripts.items import Item, Json, Said
from leeboard.transcripts.values import as_text, count, label, mapping, mappings

_EVENT = frozenset(("run", "seq", "type", "key", "at", "data"))


def read(record: Json) -> list[Item] | None:
    if "leeboard_export" not in record and not record.keys() >= _EVENT:
        return None
    if record.get("type") != "turn":
        return []
    data = mapping(record.get("data"))
    turn = Turn(
        as_text(data.get("speaker")),
        as_text(data.get("text")),
        tuple(map(tool_call, mappings(data.get("tool_calls")))),
        tuple(map(tool_result, mappings(data.get("tool_results")))),
        count(data.get("tokens")),
        role_of(as_text(data.get("role"))),
    )
    names = label(record.get("run")), label(data.get("conversation"))
    return [Said(turn, "/".join(filter(None, names)))]
