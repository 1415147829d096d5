"""What a prompt may cost, and the rule for requests that have no bound."""

import base64
import io

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from leeboard.guards.bounds import Bills
from leeboard.guards.endpoints import CHAT, COMPLETIONS, MESSAGES, RESPONSES
from leeboard.guards.requests import Request
from leeboard.models.base import Usage
from tests.support.billing_server import TOKENIZERS
from tests.support.guarded import REFUSED, user

LINK = "http://127.0.0.1/cat.png"


def request(endpoint, content="Hi", model="m", **more):
    return Request(endpoint, "", "", {"model": model, endpoint.history: [user(content)], **more})


def png(width, height):
    file = io.BytesIO()
    Image.new("1", (width, height)).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


@pytest.mark.parametrize(
    ("api", "content", "more"),
    [
        ("responses", "Hi", {"tools": [{"type": "web_search"}]}),
        ("responses", "Hi", {"tools": [{"type": "next_years_tool"}]}),
        ("responses", "Hi", {"previous_response_id": "resp_elsewhere"}),
        ("responses", "Hi", {"conversation": "conv_1"}),
        ("responses", "Hi", {"background": True}),
        ("responses", "Hi", {"prompt": {"id": "pmpt_1"}}),
        ("responses", [{"type": "input_file", "file_id": "file_1"}], {}),
        ("responses", [{"type": "input_image", "image_url": LINK}], {}),
        ("chat", [{"type": "image_url", "image_url": {"url": LINK}}], {}),
        ("chat", [{"type": "input_audio", "input_audio": {"data": "AAAA"}}], {}),
        ("chat", [{"type": "file", "file": {"file_data": "AAAA"}}], {}),
        ("chat", "Hi", {"web_search_options": {}}),
        ("messages", "Hi", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("messages", [{"type": "tool_result", "content": [{"type": "image", "source": {}}]}], {}),
    ],
)
def test_a_request_with_no_bound_needs_an_allowance(wrapped, server, api, content, more):
    with pytest.raises(REFUSED, match="--allowance"):
        wrapped(budget=90_000).ask(api, [user(content)], **more)
    assert not server.seen
    with pytest.raises(REFUSED, match="could take"):
        wrapped(budget=9000, allowance=9000).ask(api, [user(content)], **more)
    door = wrapped(budget=90_000, allowance=9000)
    door.ask(api, [user(content)], **more)
    assert door.guard.result.tokens == server.billed


def test_another_billed_endpoint_is_refused_or_charged_the_allowance(either, server):
    with pytest.raises(openai.BadRequestError, match="images/generations"):
        either(budget=9000).openai.images.generate(prompt="A cat")
    assert not server.seen
    door = either(budget=9000, allowance=2000)
    door.openai.images.generate(prompt="A cat")
    assert door.guard.result.tokens == 2000


@pytest.mark.parametrize(
    ("model", "size", "billed"),
    [
        ("gpt-4o", (1024, 1024), 765),
        ("gpt-4o", (2048, 768), 1445),
        ("gpt-4o-mini", (1024, 1024), 25_501),
        ("gpt-4.1-nano", (1024, 1024), 2520),
        ("claude-sonnet-4-5", (1000, 1000), 1334),
    ],
)
def test_an_inline_image_is_bounded_by_its_pixels_not_its_bytes(model, size, billed):
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png(*size)}"}}
    bound, gaps = Bills().bound(request(CHAT, [part], model))
    assert not gaps
    assert billed < bound < 4 * billed


def test_a_pdf_is_bounded_by_its_text_however_well_it_compresses():
    figure, file = Figure(), io.BytesIO()
    figure.text(0, 0, ("9" * 100 + "\n") * 80)
    figure.savefig(file, format="pdf")
    source = {"type": "base64", "data": base64.b64encode(file.getvalue()).decode()}
    document = request(MESSAGES, [{"type": "document", "source": source}], "claude")
    bound, gaps = Bills().bound(document)
    assert not gaps
    assert bound > 8000 + 1600


def test_the_tool_prompt_is_reserved_though_the_request_does_not_show_it():
    bound, _ = Bills().bound(request(MESSAGES, tools=[{"name": "f"}]))
    assert bound > 530


def test_a_reasoning_item_sent_back_by_id_costs_what_its_reply_did():
    bills, first = Bills(), request(RESPONSES)
    later = request(RESPONSES, input=[{"type": "reasoning", "id": "rs_1", "summary": []}])
    assert bills.bound(later)[1]
    bills.learn(first, Usage(9, 5000), {"output": [{"id": "rs_1"}]}, bills.bound(first)[0])
    bound, gaps = bills.bound(later)
    assert not gaps
    assert bound > 5000


def test_each_prompt_of_a_batch_of_completions_has_its_own_replies():
    assert request(COMPLETIONS, prompt=["a", "b", "c"], n=2, best_of=4).replies == 12
    assert request(COMPLETIONS, prompt=[5, 6, 7]).replies == 1


@given(
    st.lists(st.tuples(st.integers(0, 6), st.lists(st.text(max_size=80), min_size=1, max_size=3))),
    st.sampled_from(list(TOKENIZERS.values())),
)
def test_the_bound_holds_as_histories_grow_and_branch(steps, count):
    bills, history = Bills(), []
    for kept, texts in steps:
        history = history[:kept] + texts
        asked = request(CHAT, messages=[user(text) for text in history])
        bound, _ = bills.bound(asked)
        billed = 30 + sum(5 + count(text) for text in history)
        assert billed <= bound
        bills.learn(asked, Usage(billed, 1), {}, bound)


@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 40), st.text("ab 1\n猫", max_size=40))),
    st.sampled_from(list(TOKENIZERS.values())),
)
def test_the_bound_holds_and_stays_tight_as_one_message_is_edited(edits, count):
    bills, text, billed = Bills(), "a boat " * 60, None
    for at, cut, added in [(0, 0, ""), *edits]:
        text = text[:at] + added + text[at + cut :]
        asked = request(CHAT, text)
        bound, _ = bills.bound(asked)
        if billed and len(text) > 200:
            assert bound <= billed + 60 + 3 * (len(added) + 2 * max(map(len, text.split(" "))))
        billed = 30 + count(text)
        assert billed <= bound
        bills.learn(asked, Usage(billed, 1), {}, bound)
