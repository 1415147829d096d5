"""Harbor's Agent Trajectory Interchange Format. A step is a turn, with its observation."""

from leeboard.files.json_stream import Partial
from leeboard.monitor.turns import ToolResult, Turn
from leeboard.transcripts.content import output_text, read_content, role_of, tool_call
from leeboard.transcripts.items import Chat, Item, Json, Said
from leeboard.transcripts.values import billed, dig, first, label, mappings


def read(record: Json) -> list[Item] | None:
    if "step_id" in record and "source" in record:
        return [] if isinstance(record, Partial) else [Said(_turn(record, "agent"))]
    if "steps" not in record or not str(record.get("schema_version")).startswith("ATIF"):
        return None
    agent = label(dig(record, "agent", "name")) or "agent"
    steps = [step for step in mappings(record["steps"]) if not isinstance(step, Partial)]
    title = label(first(record, "trajectory_id", "session_id"))
    items: list[Item] = [Chat([_turn(step, agent) for step in steps], title)]
    for trajectory in mappings(record.get("subagent_trajectories")):
        items.extend(read(trajectory) or ())
    return items


def _turn(step: Json, agent: str) -> Turn:
    source = label(step.get("source")) or "agent"
    results = (
        ToolResult(output_text(result.get("content")), label(result.get("source_call_id")))
        for result in mappings(dig(step, "observation", "results"))
    )
    return Turn(
        agent if source == "agent" else source,
        read_content(step.get("message")).text,
        tuple(map(tool_call, mappings(step.get("tool_calls")))),
        tuple(results),
        None if step.get("is_copied_context") else billed(step.get("metrics")),
        role_of(source),
    )
