import os
import subprocess
import sys

import numpy as np
import pytest

from leeboard.models.embedding import LazyEmbedder, load_embedder

pytestmark = pytest.mark.real_model

CATS = "The cat sat on the mat and purred. "
RATES = "The central bank raised interest rates again. "


@pytest.fixture(scope="module")
def embed():
    return load_embedder()


def test_paraphrases_are_closer_than_other_topics(embed):
    cat, kitten, bank = embed([CATS, "A kitten was lying on the rug.", RATES])
    assert cat @ kitten > cat @ bank + 0.3


def test_any_text_gives_a_unit_row(embed):
    rows = embed(["", " \n", "日本語", "\ud83d", "[SEP]", "x" * 2_000_000])
    assert rows.dtype == np.float32
    assert np.linalg.norm(rows, axis=1) == pytest.approx(np.ones(6), abs=1e-5)
    assert embed([]).shape == (0, 384)


def test_a_vector_does_not_depend_on_its_batch(embed):
    assert np.array_equal(embed([CATS])[0], embed([RATES * 20, CATS, ""])[1])


@pytest.mark.parametrize("repeats", [40, 1000])
def test_the_end_of_a_long_text_counts(embed, repeats):
    plain, mixed, bank = embed([CATS * repeats, CATS * repeats + RATES * repeats, RATES])
    assert mixed @ bank > plain @ bank + 0.2


def test_the_lazy_embedder_gives_the_models_vectors(embed):
    assert np.array_equal(LazyEmbedder()([CATS, RATES]), embed([CATS, RATES]))


def test_offline_no_text_is_like_another_and_the_reason_is_kept(tmp_path):
    code = (
        "from leeboard.models.embedding import LazyEmbedder\n"
        "embedder = LazyEmbedder()\n"
        "print(embedder(['a', 'a']).any(), embedder.failure)"
    )
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True)
    assert done.stdout.startswith("False") and "HF_HUB_OFFLINE" in done.stdout
