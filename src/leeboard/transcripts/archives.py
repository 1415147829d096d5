"""Inspect's `.eval` files: zip archives with a JSON member for each sample."""

import sys
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

from leeboard.errors import LeeboardError
from leeboard.files.json_stream import read_records
from leeboard.files.text import NotTextError, decode_stream
from leeboard.transcripts.items import Item
from leeboard.transcripts.search import items_in_records

# Inspect compresses with Zstandard, which zipfile learnt in Python 3.14.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_FAULTS = (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, NotImplementedError, RuntimeError)


def items_in_archive(file: BinaryIO, source: str) -> Iterator[Item]:
    try:
        with zipfile.ZipFile(file) as archive:
            # A sample that was run again is written again under its name.
            names = dict.fromkeys(n for n in archive.namelist() if n.startswith("samples/"))
            if not names:
                raise NotTextError(
                    f"{source} is a zip archive with no Inspect samples. "
                    "Unpack it, or save it as CSV or JSONL."
                )
            if any(name.endswith("/skeleton.json") for name in names):
                raise LeeboardError(
                    f"{source} has Inspect's chunked samples, which are not read. "
                    "Check the log that it was converted from."
                )
            for name in names:
                where = f"{source}/{name}"
                with archive.open(name) as member:
                    chunks = decode_stream(cast(BinaryIO, member), where)
                    yield from items_in_records(read_records(chunks, where))
    except (*_FAULTS, ValueError) as error:
        raise LeeboardError(f"{source} is a zip archive that cannot be read ({error}).") from None
