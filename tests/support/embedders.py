"""Running without the embedding model."""

from contextlib import contextmanager
from unittest import mock

from leeboard.errors import LeeboardError
from leeboard.models import embedding


@contextmanager
def no_embedding_model():
    """Loading it fails with "The network is down." Yields the loader, which counts its calls."""
    failure = LeeboardError("The network is down.")
    embedding._model_or_failure.cache_clear()
    try:
        with mock.patch.object(embedding, "load_embedder", side_effect=failure) as loader:
            yield loader
    finally:
        embedding._model_or_failure.cache_clear()
