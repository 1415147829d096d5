"""Each example runs as its first lines say, against a model that is scripted never to finish."""

import os
import runpy
import sys
from pathlib import Path

import pytest

import leeboard
from tests.support.guard_server import Tool
from tests.support.guarded import prose

EXAMPLES = Path(__file__).parents[2] / "examples" / "guard"


@pytest.fixture(autouse=True)
def stuck(store, server, monkeypatch):
    for name, value in (server.environment | {"MODEL": "m"}).items():
        monkeypatch.setenv(name, value)
    search = Tool("search", {"query": "leeboard"}, "Searching.")
    server.answer = lambda body: search if body.get("tools") else "Thank you, writer."


@pytest.mark.parametrize(
    ("name", "package"),
    [("langgraph", "langchain"), ("autogen", "autogen_ext"), ("pydantic_ai", "pydantic_ai")],
)
def test_an_example_with_a_hook_ends_gracefully(server, capsys, name, package):
    pytest.importorskip(package)
    runpy.run_path(str(EXAMPLES / f"with_{name}.py"))
    assert f"stopped: {server.billed} tokens" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["openai_agents", "crewai"])
def test_an_unchanged_script_is_stopped(cli, server, name):
    python = sys.executable
    if name == "openai_agents":
        pytest.importorskip("agents")
    elif not (python := os.environ.get("CREWAI_PYTHON")):
        pytest.skip("CrewAI needs an environment of its own: set CREWAI_PYTHON to its interpreter")
    server.answer = lambda body: Tool("search", {"query": prose(len(server.seen))})
    script = EXAMPLES / f"with_{name}.py"
    done = cli("guard", "--budget", 5000, "--", python, script, stdin="")
    assert done.returncode == 1
    assert "Leeboard refused" in done.stdout
    [run] = leeboard.runs()
    assert run.outcome == "out_of_budget"
    assert 0 < server.billed == run.tokens <= 5000
