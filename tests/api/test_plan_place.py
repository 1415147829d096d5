import networkx as nx
import pytest

from leeboard.api.plan_place import plan_place
from leeboard.errors import LeeboardError
from leeboard.files.graphs import load_graph
from leeboard.theory.placement import team_error


def test_correctors_are_given_by_name():
    plan = plan_place(graph=nx.star_graph(["hub", "a", "b", "c"]), count=1)
    assert (plan.correctors, plan.exact) == (("hub",), True)
    assert plan.error < plan.baseline
    assert plan.advice[0].startswith("Give the evidence to 'hub'.")


def test_in_a_one_way_chain_the_evidence_goes_to_the_one_who_is_heard():
    assert plan_place(graph="path:5", directed=True, count=1).correctors == ("0",)


def test_a_large_graph_says_that_not_every_choice_was_tried():
    plan = plan_place(graph="ring:60", count=6)
    assert not plan.exact
    evenly_spaced = team_error(load_graph("ring:60"), range(0, 60, 10))
    assert plan.error == pytest.approx(evenly_spaced, rel=1e-3)


def test_too_few_correctors_to_reach_every_part_are_refused_by_name():
    with pytest.raises(LeeboardError, match=r"2 parts.*'x', 'y'"):
        plan_place(graph=nx.Graph([(0, 1), (1, 2), ("x", "y")]), count=1)


def test_an_optimum_that_leaves_a_part_unreached_says_so():
    graph = nx.path_graph(30)
    graph.add_edge("x", "y")
    plan = plan_place(graph=graph, count=2, weight=0.01, strength=5)
    assert "No corrector reaches" in plan.advice[-1]
