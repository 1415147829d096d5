import pytest

import leeboard
from leeboard.protocols.audit.narrow import rule_question
from leeboard.protocols.audit.retrieval import Library
from leeboard.protocols.audit.spec import Source
from tests.support.auditors import CLEAN, FAULTY, RIGHT, SOURCE, WRONG, lay_out


def narrow_audit(folder, corrected):
    asked = []

    def small(messages):
        asked.append(question := messages[-1]["content"])
        if "\nWrong: " in question:
            return {"corrected": corrected}
        return {"claim": "false" if WRONG in question else "true", "answer": "no"}

    names = "semantic", "analytical", "audit"
    (team := folder / "team.toml").write_text(
        "".join(f'[[roles]]\nname = "{name}"\nstyle = "passages"\n' for name in names)
    )
    draft, source = lay_out(folder)
    return leeboard.audit(draft, sources=source, model=small, team=team), asked


def test_code_supplies_the_quotes_and_nothing_is_asked_twice(tmp_path):
    result, asked = narrow_audit(tmp_path, RIGHT)
    assert (result.ok, result.draft) == (True, CLEAN)
    assert [(each.quote, each.evidence) for each in result.objections] == [(WRONG, RIGHT)]
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize(
    "wild", ["", "Cats enjoy long naps.", "The pump moves 41 litres a minute."]
)
def test_a_rewrite_that_invents_things_is_not_taken(tmp_path, wild):
    result, _ = narrow_audit(tmp_path, wild)
    assert (result.draft, result.compliant) == (FAULTY, False)


def test_a_definition_is_checked_against_its_own_term():
    library = Library([Source(name="s", text=f"{SOURCE} Flow means the volume moved in a minute.")])
    assert library.closest("Head is the volume moved in a minute.", 0.4).text.startswith("Head")
    assert library.closest("Nobody asked about llamas.", 0.4) is None


@pytest.mark.parametrize(
    ("claim", "definition"),
    [
        ("A riffle is a kind of flute.", "Riffles are shallow stretches of fast water."),
        ("A battery is a kind of flute.", "Batteries are devices that store charge."),
        ("A reading is a kind of flute.", "Readings refer to what the gauge shows."),
        ("An analysis is a kind of flute.", "By analyses we mean tests of a sample."),
        ("Viruses are loud instruments.", "A virus is a tiny infectious agent."),
    ],
)
def test_a_definition_is_matched_in_the_singular_or_the_plural(claim, definition):
    others = "Riffles are counted by volunteers. Batteries are not toys. Readings are in litres."
    library = Library([Source(name="s", text=f"{others} {definition}")])
    assert library.closest(claim, 0.4).text == definition


@pytest.mark.parametrize(
    ("rule", "question"),
    [
        ("Never mention prices.", "Does the text mention prices?"),
        ("Make no promises.", "Does the text make promises?"),
        ("Be plain, with no jargon", "Does the text contain jargon?"),
        ("Be polite", 'Does the text break the rule "Be polite"?'),
    ],
)
def test_a_rule_becomes_a_question_without_negation(rule, question):
    assert rule_question(rule) == question


@pytest.mark.real_model
def test_a_real_small_model_gives_usable_replies_throughout(tmp_path):
    draft, source = lay_out(tmp_path)
    result = leeboard.audit(
        draft,
        sources=source,
        constraints="Banned: heated",
        model="local:smollm2-135m",
        max_passes=2,
        least_ts=0,
    )
    assert (result.passes, result.unread, result.unconfirmed_tokens) == (2, (), 0)
    assert 0 < result.explainability < 1
    assert result.draft.startswith("# Pump report\n\n")
