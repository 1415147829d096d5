"""Upper bounds on the tokens of the pictures and PDF files that a request carries inline."""

import base64
import io
import math
import re

from leeboard.guards.refusals import Unbounded
from leeboard.models.bounds import text_bound

MOST_PAGES = 600

_LEAST_IMAGE = 1600
"""OpenAI's tiles come to at most 1,445 tokens, and many open models bill one size for all."""
_MOST_ANTHROPIC_IMAGE = 5000
"""Anthropic scales larger pictures down."""
_PAGE_SIZE = (2048, 2048)


def image_bound(data: str, model: str) -> int:
    """`data` is base64, bare or as a data URL."""
    from PIL import Image

    try:
        with Image.open(_decoded(data), formats=("PNG", "JPEG", "GIF", "WEBP")) as image:
            return _pixels_bound(*image.size, model)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise Unbounded("an image that is not a readable PNG, JPEG, GIF or WebP") from error


def pdf_bound(data: str, model: str) -> int:
    """Each page is billed for its text and for a picture of it."""
    from pypdf import PdfReader

    try:
        pages = PdfReader(_decoded(data)).pages
        texts = [page.extract_text() for page in pages] if len(pages) <= MOST_PAGES else None
    except Exception as error:  # A damaged file can raise nearly anything.
        raise Unbounded("a file that is not a readable PDF") from error
    if texts is None:
        raise Unbounded(f"a PDF of more than {MOST_PAGES} pages")
    return sum(text_bound(text) + _pixels_bound(*_PAGE_SIZE, model) for text in texts)


def _decoded(data: str) -> io.BytesIO:
    return io.BytesIO(base64.b64decode(data.rpartition(",")[2]))


def _pixels_bound(width: int, height: int, model: str) -> int:
    patches = math.ceil(width / 28) * math.ceil(height / 28)
    if "claude" in model:
        return min(math.ceil(1.1 * patches) + 64, _MOST_ANTHROPIC_IMAGE)
    if re.search(r"4o-mini", model):  # It bills a picture at 33 times the usual count.
        return 2833 + 5667 * min(8, math.ceil(width / 512) * math.ceil(height / 512))
    # OpenAI's dearest rate is 2.46 tokens for a patch of 32 pixels.
    return max(_LEAST_IMAGE, 2 * patches)
