"""Small logs for the readers' tests."""

import json

from leeboard.transcripts import read_conversations

HEALTHY = [
    {"speaker": "user", "text": "Plan a day in Lisbon."},
    {"speaker": "guide", "text": "Start at the castle, then walk down through Alfama."},
    {"speaker": "critic", "text": "Add lunch: the market by the river opens at ten."},
]


def looping(rounds=8, tokens=None):
    exchange = [
        {"speaker": "boss", "text": "Please send me the quarterly report.", "tokens": tokens},
        {"speaker": "clerk", "text": "Which report would you like me to send?", "tokens": tokens},
    ]
    return HEALTHY + exchange * rounds


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path):
    """Each conversation as (title, turns, notes)."""
    return [(c.title, list(c.turns), c.notes) for c in read_conversations(path)]


def read_saved(folder, content, name="log"):
    """Save text, bytes or a JSON value, by default with no suffix to go by, and read it."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(path)


def only_turns(folder, content, name="log"):
    ((_, turns, _),) = read_saved(folder, content, name)
    return turns


def texts(turns):
    return [turn.text for turn in turns]
