"""An upper bound on a prompt's tokens that needs no tokenizer."""

import unicodedata
from collections.abc import Iterable

TOKENS_PER_MESSAGE = 8
"""Role markers and separators."""
TOKENS_PER_PROMPT = 48
"""The reply's header, and the date or default system line that some chat templates add."""


def text_bound(text: str) -> int:
    """A token covers at least one byte, of the text as given or as the tokenizer normalises it."""
    if text.isascii():
        return len(text)
    forms = (text, unicodedata.normalize("NFKC", text))
    return max(len(form.encode("utf-8", "surrogatepass")) for form in forms)


def byte_bound(messages: Iterable[str]) -> int:
    return TOKENS_PER_PROMPT + sum(text_bound(text) + TOKENS_PER_MESSAGE for text in messages)
