import numpy as np
import pytest

from leeboard.monitor import measures


def embedder(texts):
    return np.array([[1, 0] if "cat" in text else [0, 1] for text in texts], np.float32)


def test_jaccard_compares_with_the_turn_before_and_with_the_seed():
    distances = measures.jaccard(["a b c", "B c d", "b c d", "", ""])
    np.testing.assert_allclose(distances.to_previous, [np.nan, 0.5, 0, 1, 0])
    np.testing.assert_allclose(distances.to_seed, [0, 0.5, 0.5, 1, 1])


def test_text_without_spaces_is_split_too():
    assert measures.jaccard(["我喜欢猫", "我喜欢狗"]).to_previous[1] == pytest.approx(0.4)


def test_bleu_is_the_geometric_mean_of_the_precisions():
    distances = measures.bleu(["a b c d e", "a b c d x", "a b c d x", "p q"])
    expected = 1 - (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    np.testing.assert_allclose(distances.to_previous[1:], [expected, 0, 1])


def test_cosine_and_coherence_use_the_embedder():
    texts = ["A cat. The cat.", "A cat. A dog.", "A dog."]
    np.testing.assert_allclose(measures.cosine(texts, embedder).to_previous[1:], [0, 1])
    np.testing.assert_allclose(measures.coherence(texts, embedder).to_seed, [0, 1, 0])


def test_the_threshold_rule_needs_an_unbroken_run():
    texts = ["a", "a", "a", "b", "b", "b", "b", "b"]
    assert measures.threshold_rule(measures.jaccard(texts)) == 6
    assert measures.threshold_rule(measures.jaccard(texts[:6])) is None
