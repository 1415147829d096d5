"""`plan place`: which agents should have the evidence."""

import os
from dataclasses import asdict, dataclass
from typing import Any

from leeboard.errors import LeeboardError
from leeboard.files.graphs import GraphSource, load_graph
from leeboard.reports.plan_advice import place_advice
from leeboard.theory.graph import Graph, listing
from leeboard.theory.placement import STRENGTH, WEIGHT, inverse, is_exact, place


@dataclass(frozen=True)
class PlacePlan:
    correctors: tuple[str, ...]
    error: float
    """H, the trace of (L + strength I + weight at each corrector)^-1."""
    baseline: float
    """H with no correctors."""
    exact: bool
    """Every choice was tried."""
    advice: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"correctors": list(self.correctors), "advice": list(self.advice)}


def plan_place(
    *,
    graph: "GraphSource",
    count: int,
    strength: float = STRENGTH,
    weight: float = WEIGHT,
    directed: bool = False,
    plot: str | os.PathLike[str] | None = None,
) -> PlacePlan:
    """Choose the `count` nodes at which evidence cuts the team's error most.

    `strength` is the verifier's pull on every agent, and `weight` the evidence's pull on a
    corrector, both on the scale of the edges' weights. `plot` names an SVG or PNG file to draw in.
    """
    if plot is not None:
        from leeboard.reports.style import picture_kind

        picture_kind(plot)
    team = load_graph(graph, directed=directed)
    _check_reach(team, count)
    nodes, error = place(team, count, strength, weight)
    before = inverse(team, (), strength, weight).diagonal().copy()
    if plot is not None:
        from leeboard.reports.plans import place_figure
        from leeboard.reports.style import save

        after = inverse(team, nodes, strength, weight).diagonal()
        save(place_figure(team, nodes, before, after), plot)
    names, baseline = tuple(team.names[node] for node in nodes), float(before.sum())
    exact = is_exact(len(team.names), count)
    advice = place_advice(names, error, baseline, exact, team.unreached(nodes))
    return PlacePlan(names, error, baseline, exact, tuple(advice))


def _check_reach(team: Graph, count: int) -> None:
    parts = sorted(team.closed_parts(), key=lambda part: (-len(part), part[0]))
    if 0 < count < len(parts):
        left = team.unreached(int(part[0]) for part in parts[:count])
        raise LeeboardError(
            f"The graph has {len(parts):,} parts that hear nobody outside them, so with --count "
            f"{count} some part has no corrector that reaches it, such as {listing(left)}. "
            f"Raise the count to {len(parts):,}, or join the parts."
        )
