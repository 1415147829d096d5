import json

import pytest


def test_dose_prints_the_contracts_object_alone(cli, tmp_path):
    done = cli("plan", "dose", "--delay", 2, "--json", "--plot", tmp_path / "plan.svg")
    plan = json.loads(done.stdout)
    assert done.returncode == 0
    assert [plan["ceiling"], plan["recommended"], plan["period"]] == pytest.approx(
        [0.618034, 4 / 27, 10]
    )
    assert "Predicted response" in (tmp_path / "plan.svg").read_text(encoding="utf-8")


def test_an_unstable_dose_exits_with_one(cli):
    done = cli("plan", "dose", "--delay", 5, "--dose", 0.5)
    assert done.returncode == 1
    assert "Your dose of 0.5 is unstable" in done.stdout


def test_agents_own_values_are_read_from_flags(cli, tmp_path):
    path = tmp_path / "team.csv"
    path.write_text('source,target\nlead,"Ng, A"\n"Ng, A",b\n', encoding="utf-8")
    done = cli(
        *("plan", "dose", "--delay", 1, "--graph", path, "--directed", "--correctors", "lead"),
        *("--step", 0.1, "--agent-dose", '"Ng, A=0.3",b=0.1', "--agent-delay", "b=4"),
        *("--faulty", "b=2", "--json"),
    )
    assert json.loads(done.stdout)["residual"] == pytest.approx({"Ng, A": 0, "b": 1})


def test_place_prints_names_and_the_error(cli):
    done = cli("plan", "place", "--graph", "star:6", "--count", 1, "--json")
    plan = json.loads(done.stdout)
    assert (done.returncode, plan["correctors"]) == (0, ["0"])
    assert 0 < plan["error"] < plan["baseline"]


def test_bad_input_exits_with_two_and_no_traceback(cli):
    done = cli("plan", "dose", "--delay", 1, "--faulty", "3", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "leeboard: --faulty takes NODE=NUMBER, as in 3=1, not '3'.\n"
