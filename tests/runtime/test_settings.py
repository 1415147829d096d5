import pytest

import leeboard
from leeboard import LeeboardError
from leeboard.runtime.settings import Settings
from tests.support import auditors, quizzes
from tests.support.billing_server import BillingServer
from tests.support.loopback import Loopback, Response
from tests.support.teams import averager

URL = "http://127.0.0.1:1"


@pytest.fixture(params=["run", "audit", "duet", "sweep"])
def start(request, tmp_path):
    def call(model, base_url):
        if request.param == "sweep":
            experiment = quizzes.sums(tmp_path, 1, model=model and model[0])
            return leeboard.sweep(experiment, base_url=base_url, out=tmp_path / "out")
        first = auditors.lay_out(tmp_path)[0] if request.param == "audit" else "Well?"
        return getattr(leeboard, request.param)(first, model=model, base_url=base_url)

    return call


@pytest.mark.parametrize(
    ("models", "addresses"),
    [
        (["ollama:a", "sim:"], [URL, None]),
        (["anthropic:a", "openai:b"], [None, URL]),
        (["sim:", "human:a"], [None, None]),
    ],
)
def test_a_base_url_is_for_openai_or_else_the_one_other_provider(models, addresses):
    assert list(map(Settings.of(models, base_url=URL).address_for, models)) == addresses


def test_a_base_url_that_could_be_for_two_providers_is_refused():
    with pytest.raises(LeeboardError, match="anthropic or google"):
        Settings.of(["google:a", "anthropic:b"], base_url=URL)


def test_a_base_url_reaches_another_provider_in_every_command(start):
    refusal = Response({"error": "model 'm' not found"}, 404)
    with Loopback(lambda _: refusal) as server, pytest.raises(LeeboardError):
        start(["ollama:m"], server.origin)
    assert server.received


def test_a_base_url_with_no_model_does_not_fall_back_on_the_local_one(start):
    with pytest.raises(LeeboardError, match="needs a model's name"):
        start(None, URL)


def test_a_resumption_keeps_the_address_that_the_last_one_was_given():
    with BillingServer(averager(0.3)) as first, BillingServer(averager(0.3)) as second:
        team = {"number": True, "model": "openai:m", "agents": 3, "topology": "complete"}
        stopped = leeboard.run("How much?", base_url=first.url, budget=3500, **team)
        calls = len(first.calls)
        assert not leeboard.resume(stopped.run, base_url=second.url).ok
        assert leeboard.resume(stopped.run, budget=99_000).ok
    assert len(first.calls) == calls and second.calls
