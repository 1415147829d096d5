"""Each limit is enforced, at the figure that the manual gives. The benchmark times the refusals."""

import sys
from pathlib import Path

import pytest

from benchmarks.limits import CASES, prepare
from leeboard.cli.app import main
from tests.support.guard_server import GuardServer

MANUAL = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")


@pytest.mark.parametrize("name", CASES)
def test_past_a_limit_the_command_is_refused_and_the_limit_named(
    name, tmp_path, monkeypatch, capfd
):
    case = CASES[name]
    with GuardServer() as server:
        for variable, value in server.environment.items():
            monkeypatch.setenv(variable, value)
        monkeypatch.setattr(sys, "argv", ["leeboard", *prepare(case, tmp_path)])
        with pytest.raises(SystemExit) as stop:
            main()
    said = capfd.readouterr().err.replace(str(tmp_path), "")
    assert stop.value.code and not server.seen
    assert case.is_named_in(said) and "this is a bug" not in said
    assert case.limit in MANUAL
