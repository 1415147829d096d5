"""Agents without tool calling write a command, and the next message is what it printed."""

import re

from leeboard.monitor import text
from leeboard.monitor.turns import ToolCall, Turn

_TOOL_SPEAKER = re.compile(
    r"tools?\b|tool_|function|observation|env(?:ironment)?$|shell|bash|terminal|executor", re.I
)
_RESULT = re.compile(r".{0,40}?(?:<returncode>|exit ?code:|observation(?: \d+)?:)", re.I | re.S)
_BLOCK = re.compile(r"```\w*\n(.*?)```|^action(?: \d+)?:(.*)", re.DOTALL | re.M | re.I)
_CALL = re.compile(r"(?<![\w.])([\w.]{1,60})\((.*)\)")


def written_call(message: Turn, reply: Turn) -> ToolCall | None:
    """The command in a message, if it has one and the reply is a program's."""
    is_program = reply.role == "tool" or _TOOL_SPEAKER.match(reply.speaker)
    if not (is_program or _RESULT.match(reply.text)):
        return None
    said = text.ends(message.text)
    if blocks := _BLOCK.findall(said):
        return ToolCall("", "\n".join(block or line for block, line in blocks))
    call = _CALL.search(said.rstrip().rpartition("\n")[2][:1000])
    return ToolCall(call[1], call[2]) if call else None
