"""Sentence vectors from all-MiniLM-L6-v2, on one thread."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from leeboard.errors import LeeboardError
from leeboard.files.text import well_formed
from leeboard.models.hub import model_folder

REPO = "Xenova/all-MiniLM-L6-v2"
WEIGHTS = "onnx/model_quantized.onnx"
VOCABULARY = "tokenizer.json"
DIMENSIONS = 384
WINDOW_TOKENS = 254
"""The model was tuned on 256 tokens, two of which are markers."""
MAX_WINDOWS = 8
WINDOW_CHARACTERS = 2000
"""Enough to fill a window, so that a huge text need not be tokenized whole."""


class MiniLM:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / WEIGHTS, options, providers=["CPUExecutionProvider"]
        )
        tokenizer = Tokenizer.from_file(folder / VOCABULARY)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._start, self._end = self._tokenizer.encode("").ids

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = {text: self._embed(text) for text in set(texts)}
        return np.array([vectors[text] for text in texts], np.float32).reshape(-1, DIMENSIONS)

    def _embed(self, text: str) -> NDArray[np.float32]:
        total: NDArray[np.float32] = np.sum([self._pool(w) for w in self._windows(text)], axis=0)
        return total / np.linalg.norm(total)

    def _windows(self, text: str) -> list[list[int]]:
        """Equal windows that cover the text or, past the bound, are spread evenly over it."""
        if len(text) > MAX_WINDOWS * WINDOW_CHARACTERS:
            starts = np.linspace(0, len(text) - WINDOW_CHARACTERS, MAX_WINDOWS, dtype=int)
            *pieces, last = (self._tokens(text[at : at + WINDOW_CHARACTERS]) for at in starts)
            return [*(piece[:WINDOW_TOKENS] for piece in pieces), last[-WINDOW_TOKENS:]]
        tokens = self._tokens(text)
        count = min(max(1, -(-len(tokens) // WINDOW_TOKENS)), MAX_WINDOWS)
        size = min(-(-len(tokens) // count), WINDOW_TOKENS)
        return [
            tokens[at : at + size] for at in np.linspace(0, len(tokens) - size, count, dtype=int)
        ]

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(
            well_formed(text), add_special_tokens=False, encode_special_tokens=True
        ).ids

    def _pool(self, window: list[int]) -> NDArray[np.float32]:
        # One window a run: the model quantises a whole batch on one scale, so that a text's
        # vector would depend on its neighbours.
        ids = np.array([[self._start, *window, self._end]], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        pooled: NDArray[np.float32] = self._session.run(None, inputs)[0][0].sum(axis=0)
        return pooled


@cache
def load() -> MiniLM:
    folder = model_folder(REPO, [WEIGHTS, VOCABULARY])
    try:
        return MiniLM(folder)
    except Exception as error:  # Neither library's errors have a narrower common base.
        raise LeeboardError(
            f"The embedding model could not be loaded ({error}). "
            f"Delete {folder.parents[1]} to download it again."
        ) from error
