"""The SQLite file that holds every run's journal. Rows are added and never changed."""

import json
import os
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from leeboard.errors import LeeboardError
from leeboard.files.text import well_formed

StorePath: TypeAlias = str | os.PathLike[str] | None

APPLICATION_ID = 0x4C454542  # "LEEB"
BUSY_SECONDS = 30
PAGE_ROWS = 1000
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


class StoreError(LeeboardError):
    """The store cannot be read or written."""


@dataclass(frozen=True, slots=True)
class StoredRun:
    id: str
    kind: str
    created: float
    title: str


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    type: str
    key: str
    at: float
    data: Any


class Store:
    """Safe to share between threads and between processes."""

    def __init__(self, path: StorePath = None) -> None:
        chosen = path or os.environ.get("LEEBOARD_STORE")
        default = user_data_path("leeboard", appauthor=False) / "store.db"
        self.path = Path(chosen).expanduser().resolve() if chosen else default
        if self.path.is_dir():
            raise StoreError(f"The store {self.path} is a folder. Name a file, such as runs.db.")
        self._connection: sqlite3.Connection | None = None
        self._mutex = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._mutex:
            if self._connection:
                self._connection.close()
                self._connection = None

    @staticmethod
    def new_id() -> str:
        return secrets.token_hex(5)

    def add_run(self, run: str, kind: str, title: str, spec: object, start: object) -> None:
        """Add a run together with its first event, so that no crash leaves one without limits."""
        title = " ".join(well_formed(title).split())[:200]
        with self._database() as database, database:
            database.execute("BEGIN IMMEDIATE")
            row = (run, kind, time.time(), title, json.dumps(spec))
            database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", row)
            self.append(run, "start", "", start)

    def append(self, run: str, type: str, key: str, data: object) -> None:
        with self._database() as database:
            database.execute(
                "INSERT INTO events (run, type, key, at, data) VALUES (?, ?, ?, ?, ?)",
                (run, type, key, time.time(), json.dumps(data, separators=(",", ":"))),
            )

    def runs(self) -> list[StoredRun]:
        """Newest first."""
        rows = self._read("SELECT id, kind, created, title FROM runs ORDER BY rowid DESC")
        return [StoredRun(*row) for row in rows]

    def find(self, run: str) -> StoredRun:
        """The run with this id, or with an id that starts so."""
        start = well_formed(run.strip().lower())
        rows = self._read(
            "SELECT id, kind, created, title FROM runs WHERE id >= ? AND id < ? LIMIT 2",
            (start, start + "~"),
        )
        if not rows or not start:
            raise LeeboardError(f"There is no run {run!r} in {self.path}. See: leeboard runs")
        if len(rows) > 1:
            raise LeeboardError(f"More than one run starts with {run!r}. Give more of its id.")
        return StoredRun(*rows[0])

    def spec(self, run: str) -> Any:
        return self._decode(self._read("SELECT spec FROM runs WHERE id = ?", (run,))[0][0])

    def events(self, run: str, *types: str, after: int = 0) -> Iterator[Event]:
        """A run's events in order, of the given types or of all."""
        among = f"AND type IN ({','.join('?' * len(types))})" if types else ""
        query = (
            "SELECT seq, type, key, at, data FROM events"
            f" WHERE run = ? AND seq > ? {among} ORDER BY seq LIMIT {PAGE_ROWS}"
        )
        while rows := self._read(query, (run, after, *types)):
            yield from map(self._event, rows)
            after = rows[-1][0]

    def event(self, seq: int) -> Event:
        (row,) = self._read("SELECT seq, type, key, at, data FROM events WHERE seq = ?", (seq,))
        return self._event(row)

    def latest(self, run: str, type: str) -> Event | None:
        rows = self._read(
            "SELECT seq, type, key, at, data FROM events"
            " WHERE run = ? AND type = ? ORDER BY seq DESC LIMIT 1",
            (run, type),
        )
        return self._event(rows[0]) if rows else None

    def claim(self, run: str, patience: float = 0.5) -> FileLock | None:
        """Become the run's only spender, if nobody else is. The system frees it after a crash."""
        with self._database():
            folder = self.path.with_name(self.path.name + "-locks")
            folder.mkdir(exist_ok=True)
            lock = FileLock(folder / run, thread_local=False)
            try:
                lock.acquire(timeout=patience)
            except Timeout:
                return None
            return lock

    def is_running(self, run: str) -> bool:
        if lock := self.claim(run, patience=0):
            lock.release()
        return lock is None

    def _event(self, row: tuple[Any, ...]) -> Event:
        seq, type, key, at, data = row
        return Event(seq, type, key, at, self._decode(data))

    def _decode(self, text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError as error:
            raise self._damaged(error) from error

    def _read(self, query: str, values: tuple[object, ...] = ()) -> list[tuple[Any, ...]]:
        if self._connection is None and not self.path.exists():
            return []
        with self._database() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with self._mutex:
            try:
                self._connection = self._connection or self._connect()
                yield self._connection
            except (sqlite3.OperationalError, OSError) as error:
                raise StoreError(
                    f"The store {self.path} cannot be used ({error}). Check that its disk has room "
                    "and that you may write there, or choose another with --store."
                ) from error
            except sqlite3.DatabaseError as error:
                raise self._damaged(error) from error

    def _damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"{self.path} is damaged or is not a Leeboard store ({cause}). It was left untouched: "
            "restore it from a copy, or choose another file with --store."
        )

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)  # It will hold private notes and prompts.
        database = sqlite3.connect(
            self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            if self._format(database) < len(MIGRATIONS):
                self._migrate(database)
            # With WAL, this survives a killed process without waiting for the disk at each call.
            database.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            database.close()
            raise
        return database

    def _format(self, database: sqlite3.Connection) -> int:
        owner, version, tables = database.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != APPLICATION_ID and (owner or version or tables):
            raise self._damaged("it is another program's database")
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} was written by a newer Leeboard (format {version}; this one reads up "
                f"to {len(MIGRATIONS)}). It was left untouched: upgrade Leeboard to open it."
            )
        return int(version)

    def _migrate(self, database: sqlite3.Connection) -> None:
        _switch_to_wal(database)
        with database:
            database.execute("BEGIN IMMEDIATE")
            for statements in MIGRATIONS[self._format(database) :]:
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
