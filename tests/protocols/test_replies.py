import pytest
from hypothesis import given
from hypothesis import strategies as st

from leeboard.protocols.consensus.answers import answers_for
from leeboard.protocols.consensus.speaking import read_view
from leeboard.protocols.replies import find_json

NUMBER, TEXT = answers_for("number", ()), answers_for("text", ())
CHOICE, SCORES = answers_for("choice", ("A", "B", "Go on")), answers_for("scores", ("cost", "risk"))


@pytest.mark.parametrize(
    "text",
    [
        '{"belief": 1200, "reason": "x"}',
        'Sure!\n```json\n{"Belief": 1.2e3,}\n```\nAnything else?',
        "{“belief”: “1,200”}",
        "{'belief': 1200, 'reason': \"it's so\"}",
        '<think>{"belief": 5}</think>{"answer": "about $1,200 a year"}',
        'Bob said {"belief": 7}, but I say {"belief": "1.2 thousand", "reason": "a\nb {"}',
        '{"belief": "１２００"}',
        "1200",
    ],
)
def test_a_number_is_found_however_it_is_wrapped(text):
    assert read_view(text, NUMBER).belief == 1200


@pytest.mark.parametrize(("text", "value"), [("−0,5", -0.5), ("0,125", 0.125), ("-$3.5", -3.5)])
def test_signs_and_decimal_commas(text, value):
    assert NUMBER.read(text) == value


@pytest.mark.parametrize(
    "belief", ["NaN", "Infinity", "1e999", "true", "null", '"10 to 20"', "[1]", '"many"', "9" * 400]
)
def test_what_is_no_single_finite_number_is_refused(belief):
    with pytest.raises(ValueError, match="number"):
        read_view(f'{{"belief": {belief}}}', NUMBER)


def test_a_number_inside_prose_is_not_guessed_at():
    with pytest.raises(ValueError, match="JSON"):
        read_view("Error 503 while answering", NUMBER)


@pytest.mark.parametrize(
    ("belief", "expected"),
    [
        ({"A": 0.75, "B": 0.25}, (0.75, 0.25, 0)),
        ({"a": "75%", "(B)": "25%", "other": 5}, (0.75, 0.25, 0)),
        ({"A": -1, "go_on": 3}, (0, 0, 1)),
        ("B) because", (0, 1, 0)),
        ({"option": "A", "probability": 0.9}, (1, 0, 0)),
    ],
)
def test_choices_become_probabilities(belief, expected):
    assert tuple(CHOICE.read(belief).values()) == expected


def test_scores_need_every_name():
    assert SCORES.read({"Risk": "2", "cost": -1}) == {"cost": -1, "risk": 2}
    with pytest.raises(ValueError, match="no score for risk"):
        SCORES.read({"cost": 1})


@pytest.mark.parametrize(
    "text", ['{"a":' * 50_000, "{'a':" + "[" * 50_000 + "}", '{"' * 500_000], ids=range(3)
)
def test_deep_or_huge_replies_are_given_up_on(text):
    assert find_json(text, ["belief"]) is None


scraps = st.sampled_from(
    ['{"belief":', "{", "}", '"A"', '"cost":', ",", "[", "]", "1", "'", '"\\ud800"']
)


@given(
    st.lists(scraps | st.text(max_size=4)).map("".join),
    st.sampled_from([NUMBER, TEXT, CHOICE, SCORES]),
)
def test_any_reply_is_a_storable_belief_or_a_value_error(text, answers):
    try:
        view = read_view(text, answers, accept_prose=True)
    except ValueError:
        return
    assert answers.read(view.belief) == pytest.approx(view.belief)
    assert view.model_dump_json()
