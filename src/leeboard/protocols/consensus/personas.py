"""Starting points for a team that was given none. Each is a different way to reach an answer."""

METHODS = {
    "analyst": "Work it out step by step from first principles.",
    "sceptic": "Look for what the obvious answer gets wrong, and answer from that.",
    "historian": "Recall the most similar known cases, and answer from how they turned out.",
    "practitioner": "Answer from hands-on experience of how it goes in practice.",
    "statistician": "Start from base rates and typical figures, and adjust only for hard evidence.",
    "optimist": "Assume that things go well, and make the strongest case for that answer.",
    "pessimist": "Assume that things go badly, and make the strongest case for that answer.",
    "eliminator": "Rule out what cannot be right, and answer from what is left.",
}
EMPHASES = (
    "",
    " Give most weight to the long term.",
    " Give most weight to costs and limits.",
    " Give most weight to the question's exact wording.",
)


def default_persona(index: int) -> tuple[str, str]:
    """The name and persona of a team's agent, counted from 0."""
    lap, place = divmod(index, len(METHODS))
    name, method = list(METHODS.items())[place]
    return (f"{name}-{lap + 1}" if lap else name), method + EMPHASES[lap % len(EMPHASES)]
