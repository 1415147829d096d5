"""The embedding model as reports use it: loaded only if needed, and never asked twice."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from leeboard.errors import LeeboardError
from leeboard.models.embedding import load_embedder
from leeboard.monitor.turns import Embedder


def remembering_embedder(texts: Sequence[str]) -> NDArray[np.float32]:
    """Several figures need the same vectors, and a live run's page is drawn again at each turn."""
    return np.array([_vector(text) for text in texts], np.float32)


@cache
def forgiving(embedder: Embedder) -> Embedder:
    """For the monitor. With no model, no text is like another in meaning, so words decide."""

    def embed(texts: Sequence[str]) -> NDArray[np.float32]:
        try:
            return embedder(texts)
        except LeeboardError:
            return np.zeros((len(texts), 1), np.float32)

    return embed


@lru_cache(maxsize=4096)
def _vector(text: str) -> NDArray[np.float32]:
    model = _model()
    if isinstance(model, str):
        raise LeeboardError(model)
    vector: NDArray[np.float32] = model([text])[0]
    return vector


@cache
def _model() -> Embedder | str:
    """Or why it cannot be had, so that a failed download is tried once."""
    try:
        return load_embedder()
    except LeeboardError as error:
        return str(error)
