"""Seeded damage to JSON values, for fuzzing what reads them."""

import copy

ODD = [
    *(None, True, 0, -1, 2.5, 2**64, float("nan"), float("inf")),
    *("", "12", "\ud83d", "\x00", [], [None], [[]], {}, {"type": []}, {"type": "text"}),
]


def mutated(value, draw):
    """A copy in which a few members have been removed, moved or replaced with something odd."""
    root = [copy.deepcopy(value)]
    for _ in range(draw.randint(1, 3)):
        places = list(_places(root))
        holder, key = draw.choice(places)
        other, other_key = draw.choice(places)
        holder[key] = copy.deepcopy(other[other_key] if draw.random() < 0.2 else draw.choice(ODD))
        if isinstance(holder, dict) and draw.random() < 0.2:
            del holder[key]
    return root[0]


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
