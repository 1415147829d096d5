"""Agreement between raters, beyond what chance would give: κ = (p_o − p_e) / (1 − p_e)."""

from collections import Counter
from collections.abc import Hashable, Sequence


def cohen_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    """Two raters, with chance taken from each one's own shares of the labels.

    None where both gave one and the same label throughout, as κ is then 0/0.
    """
    items = _count_items([first, second])
    observed = sum(a == b for a, b in zip(first, second, strict=True)) / items
    others = Counter(second)
    chance = sum(count * others[label] for label, count in Counter(first).items()) / items**2
    return _kappa(observed, chance)


def fleiss_kappa(ratings: Sequence[Sequence[Hashable]]) -> float | None:
    """Two or more raters, a row each, with chance taken from their pooled shares."""
    items, raters = _count_items(ratings), len(ratings)
    agreeing = sum(n * (n - 1) for item in zip(*ratings, strict=True) for n in _tally(item))
    totals = _tally([label for row in ratings for label in row])
    chance = sum(total**2 for total in totals) / (items * raters) ** 2
    return _kappa(agreeing / (items * raters * (raters - 1)), chance)


def _tally(labels: Sequence[Hashable]) -> list[int]:
    return list(Counter(labels).values())


def _count_items(ratings: Sequence[Sequence[Hashable]]) -> int:
    sizes = {len(row) for row in ratings}
    if len(ratings) < 2 or len(sizes) != 1 or 0 in sizes:
        raise ValueError("κ needs two or more raters who all rated the same items")
    return sizes.pop()


def _kappa(observed: float, chance: float) -> float | None:
    return None if chance == 1 else (observed - chance) / (1 - chance)
