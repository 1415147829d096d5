"""The measures and the threshold rule of Maiti et al. (arXiv 2512.06256).

These describe a whole conversation, for reports and as a baseline. The monitor does not use them.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from leeboard.errors import needs_extra
from leeboard.monitor import text
from leeboard.monitor.turns import Embedder

MOST_SENTENCES = 8
_SENTENCE = re.compile(r"\w[^.!?\n。！？؟।]*")


@dataclass(frozen=True, slots=True)
class Distances:
    """A value for each turn, from 0 (alike) up. Turn 0 has no turn before it, so that is NaN."""

    to_previous: NDArray[np.float64]
    to_seed: NDArray[np.float64]


def cosine(texts: Sequence[str], embedder: Embedder) -> Distances:
    """1 − the cosine of the two embeddings."""
    vectors = embedder(texts)
    return _compare(len(texts), lambda a, b: max(0.0, 1 - float(vectors[a] @ vectors[b])))


def jaccard(texts: Sequence[str]) -> Distances:
    """1 − |A ∩ B| / |A ∪ B|, on the sets of words. Two texts without words are alike."""
    sets = [set(_words(said)) for said in texts]
    return _compare(
        len(texts), lambda a, b: len(sets[a] ^ sets[b]) / max(len(sets[a] | sets[b]), 1)
    )


def bleu(texts: Sequence[str]) -> Distances:
    """1 − smoothed sentence BLEU, with the earlier text as the reference."""
    with needs_extra("report", "The BLEU measure"):
        from sacrebleu.metrics.bleu import BLEU

    scorer = BLEU(effective_order=True, tokenize="none")
    lines = [" ".join(_words(said)) for said in texts]

    def distance(a: int, b: int) -> float:
        if lines[a] == lines[b]:
            return 0.0
        return max(0.0, 1 - float(scorer.sentence_score(lines[b], [lines[a]]).score) / 100)

    return _compare(len(texts), distance)


def coherence(texts: Sequence[str], embedder: Embedder) -> Distances:
    """The absolute difference in coherence.

    The definition is Leeboard's: the mean cosine of neighbouring sentences among a text's first
    eight, and 1 where it has fewer than two.
    """
    scores = []
    for said in texts:
        sentences = _SENTENCE.findall(text.ends(said))[:MOST_SENTENCES]
        vectors = embedder(sentences) if len(sentences) > 1 else ()
        scores.append(float(np.mean([a @ b for a, b in pairwise(vectors)] or 1)))
    return _compare(len(texts), lambda a, b: abs(scores[a] - scores[b]))


def threshold_rule(distances: Distances, threshold: float = 0.1, steps: int = 3) -> int | None:
    """The first turn at which the distance has been under the threshold for `steps` in a row."""
    run = 0
    for turn, distance in enumerate(distances.to_previous):
        run = run + 1 if distance < threshold else 0
        if run == steps:
            return turn
    return None


def _words(said: str) -> list[str]:
    return text.split_words(text.fold(text.ends(said, 50_000)))


def _compare(count: int, distance: Callable[[int, int], float]) -> Distances:
    return Distances(
        np.array([distance(turn - 1, turn) if turn else np.nan for turn in range(count)]),
        np.array([distance(0, turn) for turn in range(count)]),
    )
