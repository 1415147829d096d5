"""Without an extra, the error gives a command that installs it, however Leeboard was installed."""

import sys

import pytest

QUESTION = ("run", "How many?", "--number", "--model")


@pytest.mark.parametrize(
    ("extra", "module", "package", "arguments"),
    [
        ("anthropic", "anthropic", "anthropic", (*QUESTION, "anthropic:m")),
        ("google", "google.genai", "google-genai", (*QUESTION, "google:m")),
        ("ollama", "ollama", "ollama", (*QUESTION, "ollama:m")),
        ("documents", "docx", "python-docx", ("audit", "report.md", "--out", "revised.docx")),
    ],
)
def test_a_missing_extra_is_named_with_its_packages(
    folder, models, command, monkeypatch, extra, module, package, arguments
):
    hide(monkeypatch, module)
    status, _, errors = command(*arguments)
    assert status == 2
    assert f"needs the '{extra}' extra" in errors
    assert sys.executable in errors
    assert f'"{package}' in errors


def hide(monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    parent, _, child = module.rpartition(".")
    if parent in sys.modules:
        monkeypatch.delattr(sys.modules[parent], child, raising=False)
