"""A store that cannot be trusted is refused by name and left as it was, whatever the command."""

import os
import random
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

import leeboard
from leeboard import LeeboardError
from leeboard.runtime import store_file
from tests.support import auditors, quizzes
from tests.support.stores import RELEASED, command, copy_store, sql
from tests.support.surface import commands

PAGE = 4096


def changing(edit):
    return lambda path: path.write_bytes(edit(path.read_bytes()))


def running(*statements):
    return lambda path: [sql(path, statement) for statement in statements]


def overwritten(page):
    start = page * PAGE
    return changing(
        lambda data: data[:start] + random.Random(0).randbytes(PAGE) + data[start + PAGE :]
    )


def foreign(path):
    path.unlink()
    sql(path, "CREATE TABLE runs (miles)")


def folder(path):
    path.unlink()
    path.mkdir()


def newer_and_killed(path):
    """Its last change is still in the log."""
    live = shutil.copyfile(path, path.with_name("live.db"))
    with closing(sqlite3.connect(live)) as database:
        database.execute("PRAGMA user_version = 99")
        shutil.copyfile(f"{live}-wal", f"{path}-wal")


DAMAGED = "is damaged or is not a Leeboard store"
ONE_ROW = "WHERE seq = (SELECT min(seq) FROM events WHERE type = 'text')"
FAULTS = {
    "newer": (running("PRAGMA user_version = 99"), "newer Leeboard"),
    "newer and killed": (newer_and_killed, "newer Leeboard"),
    "another program's": (foreign, "another program's database"),
    "a folder": (folder, "is a folder"),
    "text": (changing(lambda _: b"my thesis\n" * 200), DAMAGED),
    "one byte": (changing(lambda _: b"\n"), DAMAGED),
    "garbage": (changing(lambda _: random.Random(0).randbytes(2 * PAGE)), DAMAGED),
    "cut at a page": (changing(lambda data: data[: 20 * PAGE]), DAMAGED),
    "cut by a byte": (changing(lambda data: data[:-1]), DAMAGED),
    "an early page": (overwritten(1), DAMAGED),
    "a late page": (overwritten(30), DAMAGED),
    "bad JSON": (running(f"UPDATE events SET data = '{{oops' {ONE_ROW}"), DAMAGED),
    "not UTF-8": (running(f"UPDATE events SET data = CAST(x'ff' AS TEXT) {ONE_ROW}"), DAMAGED),
    "a bad spec": (running("UPDATE runs SET spec = '' WHERE rowid = 1"), DAMAGED),
    "a bad id": (running("UPDATE runs SET id = 'a/b' WHERE rowid = 1"), DAMAGED),
    "a table gone": (running("DROP TABLE events"), DAMAGED),
}


@pytest.fixture
def uses(tmp_path):
    """A way to use the store with each command that has one."""
    run = copy_store(tmp_path / "sound.db")["run", "waiting"]
    draft, _ = auditors.lay_out(tmp_path)
    (reply := tmp_path / "reply.txt").write_text('{"belief": 1}')
    return {
        "run": ["Q?", "--number", "--model", "sim:"],
        "audit": [draft, "--model", "human:a"],
        "duet": ["Once.", "--model", "human:a"],
        "guard": [sys.executable, "-c", ""],
        "sweep": [quizzes.smallest_file(tmp_path)],
        "serve": ["--port", 0],
        "report": [run, "--out", tmp_path / "out.html"],
        "reply": [run, reply],
        **{name: [] for name in ("runs", "inbox")},
        **{name: [run] for name in ("show", "resume", "check", "export", "delete")},
    }


def contents(store):
    files = store.parent.glob(f"{store.name}*")
    return {
        path: path.is_file() and path.read_bytes() for path in files if path.suffix != ".db-shm"
    }


def test_every_command_that_takes_a_store_is_tried(uses):
    takers = [name for name, each in commands().items() if "store" in [p.name for p in each.params]]
    assert sorted(takers) == sorted(f"leeboard {name}" for name in uses)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_store_is_refused_by_name_and_left_untouched(uses, store, fault, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)  # Or a failure here would hang.
    spoil, message = FAULTS[fault]
    shutil.copyfile(RELEASED[-1], store)
    spoil(store)
    before = contents(store)
    for name, arguments in uses.items():
        done = command(name, *arguments)
        assert (name, done.returncode, done.stdout) == (name, 2, "")
        assert str(store) in done.stderr and message in done.stderr, name
        assert contents(store) == before, name


def test_a_large_store_is_refused_where_its_damage_is_read(store, monkeypatch):
    monkeypatch.setattr(store_file, "CHECKED_WHOLE", 0)
    runs = copy_store(store)
    sql(store, "UPDATE events SET data = '{' WHERE run = ?", runs["duet", "finished"])
    with pytest.raises(LeeboardError, match=f"run {runs['duet', 'finished']} is not JSON"):
        leeboard.runs()
    assert leeboard.show(runs["run", "agreed"]).ok


@pytest.mark.parametrize("data", ["[]", "null", '{"tokens": "many"}'])
@pytest.mark.parametrize("type", ["start", "settle", "standing"])
def test_json_of_the_wrong_shape_is_damage_and_not_a_bug(store, type, data):
    run = copy_store(store)["run", "interrupted"]
    sql(store, "UPDATE events SET data = ? WHERE type = ?", data, type)
    assert DAMAGED in command("show", run).stderr


def test_a_read_only_store_is_read_and_never_written(uses, store, monkeypatch):
    shutil.copyfile(RELEASED[-1], store)
    store.chmod(0o400)
    if os.access(store, os.W_OK):  # The superuser may write anything.
        monkeypatch.setattr(store_file, "is_writable", lambda _: False)
    before = contents(store)
    for name in ("runs", "inbox", "show", "export"):
        assert command(name, *uses[name]).returncode == 0, name
    assert leeboard.check(store, words_only=True).findings
    for name in ("run", "audit", "duet", "guard", "sweep", "reply", "resume", "delete"):
        done = command(name, *uses[name])
        assert done.returncode == 2 and f"{store} or its folder is read-only" in done.stderr, name
    assert contents(store) == before


@pytest.mark.parametrize("empty", [False, True], ids=["absent", "empty"])
def test_reading_makes_no_store(store, empty):
    if empty:
        store.touch()
    before = contents(store)
    assert leeboard.runs() == leeboard.inbox() == []
    assert contents(store) == before


def test_a_stores_name_is_not_read_as_an_address(tmp_path):
    path = tmp_path / "50%20 #1 é.db"
    result = leeboard.run("Q?", number=True, model="sim:", agents=2, store=path)
    assert leeboard.check(path).conversations[0].conversation == result.run


def test_a_later_format_is_reached_in_one_step_or_not_at_all(store, monkeypatch):
    runs = copy_store(store)
    later = ("ALTER TABLE runs ADD COLUMN tag TEXT", "CREATE TABLE tags (name)")
    released, before = store_file.MIGRATIONS, store.read_bytes()
    monkeypatch.setattr(store_file, "MIGRATIONS", (*released, (*later, "not SQL")))
    with pytest.raises(LeeboardError):
        leeboard.runs()
    assert store.read_bytes() == before
    monkeypatch.setattr(store_file, "MIGRATIONS", (*released, later))
    assert set(runs.values()) <= {each.run for each in leeboard.runs()}
    assert sql(store, "PRAGMA user_version") == [(len(released) + 1,)]
