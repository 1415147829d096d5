"""Seeded damage, for the tests that give every parser what it should not get."""

import os
import random

# Set LEEBOARD_FUZZ=50 for a long hunt.
EFFORT = int(os.environ.get("LEEBOARD_FUZZ", "1"))

ODD_VALUES = [
    *(None, True, -1, 0, 1e308, float("nan"), 10**400, "", " ", "\ud800", "{", "[[", "1,234", "²"),
    *([], {}, [None], [[]], [{}], {"role": []}, {"type": {}}, {"text": {}}, "x" * 300),
]
SCRAPS = [
    *(mark.encode() for mark in "{}[]<>\"',:;=.|#&\\-\n\r\t\0 0é²−"),
    *(
        b"\xff",
        b"\xef\xbb\xbf",
        b"```",
        b"sep=",
        b"NaN",
        b"1e999",
        b"9" * 5000,
        b"null",
        b"\\ud800",
    ),
]


def chances(name, count):
    """Each case has its own seed, so that a failure can be run again alone."""
    return (random.Random(f"{name}/{case}") for case in range(count * EFFORT))


def damaged(value, chance, rate=0.03):
    """A JSON value with some members lost, and some swapped for values of another type."""
    if chance.random() < rate:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        kept = [key for key in value if chance.random() > rate / 2]
        return {key: damaged(value[key], chance, rate) for key in kept}
    return [damaged(item, chance, rate) for item in value] if isinstance(value, list) else value


def scrambled(data, chance):
    """Bytes with a few stretches lost, doubled or written over."""
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice((0, 0, 1, 1, 2, 4, 20, 2000))
        other = chance.randrange(len(data) + 1)
        filling = (b"", chance.choice(SCRAPS), chance.randbytes(1), data[other : other + 30])
        data = data[:start] + chance.choice(filling) + data[end:]
    return data
