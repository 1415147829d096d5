"""The store as a file: its format, and what is checked before anything is written to it."""

import json
import os
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from leeboard.errors import LeeboardError

APPLICATION_ID = 0x4C454542  # "LEEB"
BUSY_SECONDS = 30
CHECKED_WHOLE = 32 * 2**20
"""Bytes, at about 10 ms a MiB. In a larger store, damage is found when it is read."""
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE runs (id TEXT PRIMARY KEY, kind TEXT NOT NULL, created REAL NOT NULL,"
        " title TEXT NOT NULL, spec TEXT NOT NULL)",
        "CREATE TABLE events (seq INTEGER PRIMARY KEY, run TEXT NOT NULL REFERENCES runs,"
        " type TEXT NOT NULL, key TEXT NOT NULL, at REAL NOT NULL, data TEXT NOT NULL)",
        "CREATE INDEX events_by_run ON events (run, seq)",
        "CREATE INDEX events_by_type ON events (run, type, seq)",
    ),
)
"""Entry i takes a store from format i to format i + 1. Released entries are never edited."""
RUN_ID = re.compile("[0-9a-f]{10}")

_SMALLEST_PAGE = 512
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_checked: set[Path] = set()


class StoreError(LeeboardError):
    """The store cannot be read or written."""


class ForeignError(StoreError):
    """The file is another program's database."""


def damaged(path: Path, cause: object) -> StoreError:
    return StoreError(
        f"{path} is damaged or is not a Leeboard store ({cause!s:.200}). It was left untouched: "
        "restore it from a copy, or choose another file with --store."
    )


def explained(path: Path, error: sqlite3.Error | OSError) -> StoreError:
    # An error with no code is Python's own: the text of a row is not UTF-8.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if isinstance(error, sqlite3.Error) and code in _DAMAGE:
        return damaged(path, error)
    return StoreError(
        f"The store {path} cannot be used ({error}). Check that its disk has room and that you "
        "may write there, or choose another with --store."
    )


def is_writable(path: Path) -> bool:
    """SQLite keeps its log beside the file."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def is_database(path: Path) -> bool:
    """Asks SQLite: closing a descriptor of our own would drop this process's locks on a store."""
    try:
        with closing(_open(path, "ro&immutable=1")) as database:
            return bool(database.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.Error as error:
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_CORRUPT


def connect(path: Path) -> sqlite3.Connection:
    """Open a sound store in this release's format, making it if need be."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # It will hold private notes and prompts.
    size = path.stat().st_size
    if has_log := path.with_name(f"{path.name}-wal").exists():
        # Closing a connection that may write would fold the log into a file that we then refuse.
        with closing(_open(path, "ro")) as reader:
            _check(reader, path, size)
    elif size % _SMALLEST_PAGE:
        raise damaged(path, "its size is not a whole number of pages")
    database = _open(path, "rw" if is_writable(path) else "ro" if has_log else "ro&immutable=1")
    try:
        if _check(database, path, size) < len(MIGRATIONS):
            _migrate(database, path)
        # With WAL, this survives a killed process without waiting for the disk at each call.
        database.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        database.close()
        raise
    return database


def _open(path: Path, mode: str) -> sqlite3.Connection:
    address = f"file:{quote(os.fsencode(path))}?mode={mode}"
    return sqlite3.connect(
        address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


def _format(database: sqlite3.Connection, path: Path) -> int:
    owner, version, tables = database.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if owner != APPLICATION_ID and (owner or version or tables):
        raise ForeignError(
            f"{path} is another program's database, not a Leeboard store. It was left untouched: "
            "choose another file."
        )
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} was written by a newer Leeboard (format {version}; this one reads up to "
            f"{len(MIGRATIONS)}). It was left untouched: upgrade Leeboard to open it."
        )
    if owner and version < 1:
        raise damaged(path, "it has no format")
    return int(version)


def _check(database: sqlite3.Connection, path: Path, size: int) -> int:
    """The format. Every page and row is read too, once in a process."""
    version = _format(database, path)
    if version and size <= CHECKED_WHOLE and path not in _checked:
        (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise damaged(path, verdict.splitlines()[-1])
        suspects = database.execute(
            "SELECT id, spec FROM runs UNION ALL"
            " SELECT run, data FROM events WHERE NOT json_valid(data)"
        )
        with closing(suspects):
            for run, text in suspects:
                decode(path, check_id(path, run), text)
        _checked.add(path)
    return version


def check_id(path: Path, run: object) -> str:
    """An id is printed, and names a lock's file."""
    if not (isinstance(run, str) and RUN_ID.fullmatch(run)):
        raise damaged(path, f"{run!r} is no run's id")
    return run


def decode(path: Path, run: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged(path, f"a row of run {run} is not JSON") from error


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    _switch_to_wal(database)
    with database:
        database.execute("BEGIN IMMEDIATE")
        for statements in MIGRATIONS[_format(database, path) :]:
            for statement in statements:
                database.execute(statement)
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _switch_to_wal(database: sqlite3.Connection) -> None:
    # SQLite does not wait here when another process is creating the same store.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
