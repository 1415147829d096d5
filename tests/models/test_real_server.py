"""The OpenAI adapter against a real llama-server."""

import json

import pytest

from leeboard.models.base import Field, Message, Request
from tests.support.providers import OPENAI, outcomes

pytestmark = pytest.mark.real_model


def asking(text, max_tokens=4, **options):
    return Request((Message("user", text),), max_tokens, temperature=0, seed=1, **options)


def test_real_usage_stays_within_the_reservation(llama_server):
    texts = ["", "Tell a story.", "1 2 3 4 5 6 7 8 9 " * 4, "龘靐齉爩🙂🦜" * 3]
    requests = [asking(text) for text in texts]
    requests += [asking(texts[-1], cap, raw=True, repetition_penalty=1.1) for cap in (1, 4, 5)]
    model = OPENAI.model(llama_server)
    replies = outcomes(model, *requests, together=True)
    for request, reply in zip(requests, replies, strict=True):
        assert reply.usage.input <= model.prompt_bound(request)
        assert reply.usage.output <= request.max_tokens + model.output_slack
    assert replies[1].cut_off


def test_an_insisted_form_is_enforced(llama_server):
    form = (Field("belief", "choice", ("yes", "no")),)
    (reply,) = outcomes(
        OPENAI.model(llama_server), asking("Is ice cold?", 40, form=form, insist=True)
    )
    assert json.loads(reply.text)["belief"] in ("yes", "no")


def test_a_prompt_past_the_context_is_too_long(llama_server):
    assert outcomes(OPENAI.model(llama_server), asking("1 2 3 " * 4000))[0].fault == "too_long"
