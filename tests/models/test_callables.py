import pytest

from leeboard import Reply, Usage
from leeboard.models.callables import CallableModel
from tests.support.providers import REQUEST, outcomes


@pytest.mark.parametrize(
    "usage", [Usage(-5, 3), Usage(5, None), Usage("5", 3), Usage(5, 3, 9), Usage(5, 3, cost=-1), 8]
)
def test_an_impossible_usage_is_absent(usage):
    model = CallableModel("python:1", lambda messages: Reply("Hello", usage))
    assert outcomes(model, REQUEST) == [Reply("Hello")]


def test_a_key_in_a_functions_error_stays_out_of_the_message(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "hunter2hunter2")
    (error,) = outcomes(CallableModel("python:1", lambda _: {}["hunter2hunter2"]), REQUEST)
    assert str(error) == "python:1 raised KeyError('[hidden]')"
