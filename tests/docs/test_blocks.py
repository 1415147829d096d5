"""Every block of the manual and every example is run, with scripted models.

A page's blocks run in order, in one folder and on one store. `RUN`, or an id, is the newest run.
"""

import json
import re
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest

import leeboard
from tests.support import auditors, manual
from tests.support.manual import PAGES, ROOT

NOT_RUN = {
    r"(uv |python -m )?pip install|uv tool install|python -m venv": "it installs packages",
    r"python dev\.py|uv run ": "it installs packages, and CI itself runs `test` and `lint`",
    r"python -m (benchmarks|experiments)\.|leeboard sweep experiments/": "it takes minutes or more",
    r"dask |leeboard sweep .*--scheduler": "it needs a cluster, which tests/experiments starts",
    r"leeboard serve": "it runs until Ctrl-C, as it does in tests/console",
}
"""test_mentions.py still checks that their modules, jobs, extras and flags exist."""

OUTPUT_NOT_COMPARED = r"leeboard (run|report|show|runs|resume|inbox|audit|duet|export|delete)\b"
"""What these print depends on the model, the clock or a run's id."""

REPLY = json.dumps(auditors.review() | {"belief": 42, "reason": "It fits."})
OTHER_PROGRAMS = {
    "pbcopy": lambda: "",
    "pbpaste": lambda: REPLY,
}
EXAMPLES = sorted(p for p in (ROOT / "examples").rglob("*.*") if "__pycache__" not in p.parts)
RUN_ID = re.compile(r"RUN|(?=.*[a-f])(?=.*\d)[0-9a-f]{6,10}")


def to_run(block):
    return [c for c in manual.commands(block) if not re.match("|".join(NOT_RUN), c.line)]


def has_work(page):
    return any(
        b.language not in ("sh", "console", "text") or to_run(b) for b in manual.blocks(page)
    )


@pytest.mark.parametrize("page", list(filter(has_work, PAGES)), ids=manual.name)
def test_a_pages_blocks_run(page, folder, models, command, subtests):
    names = {"work": work, "input": lambda prompt: REPLY}
    for block in manual.blocks(page):
        with subtests.test(block.where):
            if block.language == "python":
                exec(compile(block.text, block.where, "exec"), names)
            elif block.language == "toml":
                title = re.match(r"# (\S+\.toml)", block.text)
                path = Path(title[1] if title else "team.toml")
                path.write_text(block.text, "utf-8")
                succeeds(command, *use_of(path))
            elif block.language == "json":
                json.loads(block.text)
            else:
                assert block.language in ("sh", "console", "text")
                for each in to_run(block):
                    run_line(command, each)
    # Exit status 1 also covers these, which would show that an example does not work.
    ended = {run.outcome for run in leeboard.runs()}
    assert not ended & {"failed", "refused", "stalled", "out_of_budget"}


@pytest.mark.parametrize("path", [p for p in EXAMPLES if p.suffix == ".toml"], ids=manual.name)
def test_an_example_team_runs(path, folder, models, command):
    succeeds(command, *use_of(path))
    assert leeboard.runs()[0].outcome in ("agreed", "waiting")


@pytest.mark.parametrize("path", [p for p in EXAMPLES if p.suffix != ".toml"], ids=manual.name)
def test_every_other_example_is_used_by_something_that_runs(path):
    lines = [each for page in PAGES for block in manual.blocks(page) for each in to_run(block)]
    named = {word.rstrip("/") for each in lines for stage in each.stages for word in stage}
    teams = "".join(team.read_text("utf-8") for team in path.parent.glob("*.toml"))
    scripts = (ROOT / "tests/guards/test_examples.py").read_text("utf-8")
    assert (
        named & {manual.name(path), manual.name(path.parent)}
        or f'"{path.name}"' in teams
        or (path.parent.name == "guard" and f'"{path.stem.removeprefix("with_")}"' in scripts)
    )


@pytest.mark.real_model
def test_the_demo_runs_on_a_real_model(folder, command):
    team = ("--team", "examples/estimate.toml", "--model", "local:smollm2-135m")
    result = json.loads(succeeds(command, "run", *team, "--max-rounds", "2", "--json"))
    assert len(result["beliefs"]) == 4
    assert 0 < result["tokens"] <= result["budget"]


def work(client):
    client.chat.completions.create(
        model="gpt-4o-mini", messages=[{"role": "user", "content": "Hi"}]
    )


def use_of(path):
    """The command that reads this kind of TOML file."""
    keys = tomllib.loads(path.read_text("utf-8"))
    if "questions" in keys:
        return "sweep", str(path)
    if "roles" in keys or "constraints" in keys:
        return "audit", "report.md", "--source", "notes.md", "--team", str(path)
    return "run", "--team", str(path), *(() if "question" in keys else ("How many?", "--number"))


def run_line(command, line):
    output = ""
    for program, *arguments in line.stages:
        if program == "leeboard":
            store = dict(pairwise(arguments)).get("--store")
            words = [newest_run(store) if RUN_ID.fullmatch(word) else word for word in arguments]
            output = succeeds(command, *words, stdin=output)
        else:
            assert program in OTHER_PROGRAMS, f"Add {program} to OTHER_PROGRAMS or NOT_RUN."
            output = OTHER_PROGRAMS[program]()
    if not re.match(OUTPUT_NOT_COMPARED, line.line):
        for shown in line.output:
            parts = (re.escape(" ".join(part.split())) for part in shown.split("…"))
            assert re.search(".*".join(parts), " ".join(output.split())), f"It printed:\n{output}"


def succeeds(command, *arguments, stdin=""):
    """A bad verdict, with exit status 1, is a job done too."""
    status, output, errors = command(*arguments, stdin=stdin)
    assert status in (0, 1), f"leeboard {' '.join(arguments)}\n{output}{errors}"
    return output


def newest_run(store):
    if not leeboard.runs(store=store):
        leeboard.run("How many?", number=True, model="sim:", store=store)
    return leeboard.runs(store=store)[0].run
