"""From what a user names (files, folders, stores, run ids or `-`) to conversations."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from leeboard.errors import LeeboardError
from leeboard.files.text import PathLike
from leeboard.runtime.store import Store, StorePath
from leeboard.runtime.transcript import run_conversations, run_turns
from leeboard.transcripts import Conversation, NoConversationError, read_conversations, read_stream

STDIN = "-"

_SQLITE = b"SQLite format 3\0"
_RUN_ID = re.compile(r"[0-9a-fA-F]{3,10}")
_LOG_SUFFIXES = {".jsonl", ".ndjson", ".eval"}
_MAYBE_SUFFIXES = {"", ".json", ".csv", ".tsv", ".txt", ".log", ".md", ".out", ".traj", ".db"}
_NOT_LOGS = re.compile(
    r"(?:readme|licen[cs]e|copying|notice|changelog|contributing|authors|requirements)"
    r"(?:[-_.][\w.-]*)?(?<!json)(?<!jsonl)(?<!csv)|thumbs\.db|~\$.*",
    re.IGNORECASE,
)
_NOT_LOG_FOLDERS = {"__pycache__", "__MACOSX", "node_modules", "site-packages"}


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    size: int = 0
    optional: bool = False
    """It was only found in a folder, and its name does not promise a log."""


def resolve(target: PathLike, *, store: StorePath = None) -> Iterator[Conversation]:
    """The conversations of a file, a folder, a store, a run id or `-`. Any bad one raises."""
    found = False
    for source in find_sources([target]):
        try:
            for conversation in read_source(source, store):
                found = True
                yield conversation
        except NoConversationError:
            if not source.optional:
                raise
    if not found:
        raise NoConversationError(f"{target} holds no conversation.")


def find_sources(targets: Iterable[PathLike]) -> list[Source]:
    """Each file once, in the order given, with folders searched through."""
    sources: dict[str, Source] = {}
    for target in [os.fspath(target) for target in targets]:
        found = list(_in_folder(target)) if os.path.isdir(target) else []  # noqa: PTH112
        for source in found or [Source(target, _size(target))]:
            sources.setdefault(os.path.normpath(source.name), source)
    return list(sources.values())


def read_source(source: Source, store: StorePath = None) -> Iterator[Conversation]:
    name = source.name
    if name == STDIN:
        if sys.stdin is None or not hasattr(sys.stdin, "buffer"):
            raise LeeboardError("There is no standard input to read. Name a file.")
        return read_stream(sys.stdin.buffer, STDIN)
    if os.path.isdir(name):  # noqa: PTH112 (it never raises, whatever the name)
        raise LeeboardError(
            f"No log was found in {name}. Name a file itself if its suffix is unusual."
        )
    if not os.path.lexists(name) and _RUN_ID.fullmatch(name):
        return _stored(store, name, name)
    if _is_database(name):
        return _stored(name, name, None)
    return read_conversations(name)


def _stored(path: StorePath, source: str, wanted: str | None) -> Iterator[Conversation]:
    found = False
    with Store(path) as store:
        try:
            runs = [store.find(wanted)] if wanted else store.runs()[::-1]
        except LeeboardError as error:
            if wanted:
                raise LeeboardError(f"There is no file at {source}. {error}") from None
            raise NoConversationError(str(error)) from None
        for run in runs:
            for name in run_conversations(store, run.id):
                found = True
                title = f"{run.id}/{name}" if name else run.id
                yield Conversation(source, title, run_turns(store, run.id, name))
    if not found:
        raise NoConversationError(f"{source} has no recorded turns.")


def _is_database(name: str) -> bool:
    try:
        # A pipe cannot be read twice.
        if not Path(name).is_file():
            return False
        with Path(name).open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE
    except (OSError, ValueError):
        return False


def _in_folder(folder: str) -> Iterator[Source]:
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NOT_LOG_FOLDERS)
        for name in sorted(files):
            # Rotated logs end in a number.
            suffix = Path(re.sub(r"(\.\d+)?(\.gz)?$", "", name.lower())).suffix
            path = Path(parent, name)
            is_log = suffix in _LOG_SUFFIXES
            wanted = is_log or (suffix in _MAYBE_SUFFIXES and not _NOT_LOGS.fullmatch(name))
            if wanted and name[0] != "." and os.path.isfile(path):  # noqa: PTH113
                yield Source(str(path), _size(path), optional=not is_log)
    yield from (Source(str(error.filename)) for error in unreadable)


def _size(path: PathLike) -> int:
    try:
        return Path(path).stat().st_size
    except (OSError, ValueError):
        return 0
