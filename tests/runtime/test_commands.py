import pytest

from leeboard.runtime import commands


@pytest.fixture
def windows(monkeypatch):
    """Its way of naming programs, as far as that shows in this module."""
    monkeypatch.setattr(commands, "sys", type("sys", (), {"platform": "win32"}))
    monkeypatch.setattr(commands.shutil, "which", {"npm": r"C:\bin\npm.cmd"}.get)


def test_on_windows_a_quoted_path_keeps_its_backslashes_and_loses_its_quotes(windows):
    words = commands.split_command(r'"C:\Program Files\ed.exe" --wait tests\a.py')
    assert words == [r"C:\Program Files\ed.exe", "--wait", r"tests\a.py"]


def test_on_windows_a_program_is_started_by_its_whole_name(windows):
    assert commands.located(["npm", "test"]) == [r"C:\bin\npm.cmd", "test"]
    assert commands.located(["absent"]) == ["absent"]
