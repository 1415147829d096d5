"""Telling a file's encoding from its first bytes."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_LEGACY = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("gb18030", "cp932", "cp949", "big5", "euc_jp", "koi8_r", "cp866", "mac_roman"),
]
_CONTROL_BYTES = bytes([*range(7), *range(14, 27), *range(28, 32)])
_CONTROLS = re.compile("[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_FOREIGN_WORDS = re.compile(rb"[\x80-\xff][\x40-\xff]*")
# What other code pages look like in cp1252: long runs of accents, or a symbol inside a word.
_NOT_WESTERN = re.compile(
    r"[\xa1-\xff]{4}|\ufffd|[^\W\d_][£¥¦¨¯±³¶¸¹¼½¾ƒ†‡ˆ‰˜][^\W\d_]|[¡-ÿ][¤¦¨¬¯¶¸]"
)
_STRAY_BYTES = "leeboard.cp1252"


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


# A file may be plain ASCII for as far as we look, or have had a line added by another program.
codecs.register_error(_STRAY_BYTES, _as_cp1252)


def detect_encoding(head: bytes) -> tuple[str, str] | None:
    """A codec and an error handler for the file that starts so, or None if it is not text."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding, _STRAY_BYTES if encoding == "utf-8-sig" else "replace"
    if wide := _unmarked_wide(head):
        return wide, "replace"
    # A crash can leave a log padded with NULs.
    body = head.rstrip(b"\0") or head
    controls = len(body) - len(body.translate(None, _CONTROL_BYTES))
    if controls > max(2, len(body) // 20):
        return None
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head)
    broken = text.count("\ufffd") - head.count("\ufffd".encode())
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    if broken <= foreign // 4:
        return "utf-8", _STRAY_BYTES
    return _legacy(head), "replace"


def _unmarked_wide(head: bytes) -> str | None:
    """UTF-16 or UTF-32 with no mark, known by where its zero bytes fall."""
    sample = head[:4096].rstrip(b"\0")
    if b"\0" not in sample:
        return None
    best, most = None, 0
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(sample)
        except UnicodeDecodeError:
            continue
        plain = len(text.encode("ascii", "ignore"))
        clean = len(_CONTROLS.findall(text)) <= len(text) // 50
        if clean and plain > max(most, len(text) // 20, sample.count(0) // 8, 1):
            best, most = encoding, plain
    return best


def _legacy(head: bytes) -> str:
    # Statistical detectors misjudge a few accents in English, which is the commonest case.
    western = head.decode("cp1252", "replace")
    odd = len(_NOT_WESTERN.findall(western))
    if odd <= len(_FOREIGN_WORDS.findall(head)) // 20:
        return "cp1252"
    from charset_normalizer import from_bytes

    words = b" ".join(word for word in re.split(rb"[\0-\x3f]+", head)[:-1] if not word.isascii())
    match = from_bytes(words or head, cp_isolation=_LEGACY, threshold=0.5).best()
    return match.encoding if match else "cp1252"
