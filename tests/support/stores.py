"""The stores that releases wrote, and the command in this process, where it is quick."""

import io
import shutil
import sqlite3
import sys
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from subprocess import CompletedProcess
from unittest import mock

import pytest

import leeboard
from leeboard.cli.app import main

RELEASED = sorted((Path(__file__).parents[1] / "stores").glob("*.db"))


def copy_store(to, released=RELEASED[-1]):
    """Returns its runs' ids, by kind and outcome."""
    shutil.copyfile(released, to)
    return {(each.kind, each.outcome): each.run for each in leeboard.runs(store=to)}


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


def command(*arguments, stdin=None):
    words = ["leeboard", *map(str, arguments)]
    with (
        mock.patch.multiple(sys, argv=words, stdin=stdin or io.TextIOWrapper(io.BytesIO())),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return CompletedProcess(words, ended.value.code, out.getvalue(), errors.getvalue())
