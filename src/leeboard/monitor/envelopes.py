"""What a framework wraps round every message: a serial number, an id, a signature."""

import re

from leeboard.monitor import cues, text

_TAG = r"[\[(<][^\[\]()<>\n]{0,20}\d[^\[\]()<>\n]{0,50}[\])>]"
_HEADER = re.compile(rf"\s*(?:{_TAG}|[^\W\d]{{0,12}} ?#?\d{{1,8}} ?[:|])")
_FOOTER = re.compile(rf"(?:{_TAG}|\w{{2,12}}[=:] ?(?=[a-z-]{{0,40}}\d)[\w-]{{6,40}})\s*\Z")


def unwrap(folded: str, own: str, other: str) -> str:
    """A message without its envelope, known from its speaker's last message and another's.

    A number that every speaker carries in the same place, and that no two share, is not news.
    """
    header, theirs = _HEADER.match(folded), _HEADER.match(other)
    if header and theirs and _is_serial(header[0], theirs[0]):
        folded = folded[header.end() :]
    footer = _FOOTER.search(folded[-80:])
    if footer and (theirs := _FOOTER.search(other[-80:])) and _is_serial(footer[0], theirs[0]):
        folded = folded[: -len(footer[0])]
    body, _, signature = folded.rpartition("\n\n")
    is_signed = body.strip() and len(signature) < 120 and cues.has("courtesy", signature)
    return body if is_signed and (own.endswith(signature) or other.endswith(signature)) else folded


def _is_serial(ours: str, theirs: str) -> bool:
    return ours != theirs and text.without_ids(ours) == text.without_ids(theirs)
