"""Telling a team that is getting somewhere from one that is not."""

import math
from collections.abc import Sequence

from leeboard.monitor.monitor import Monitor
from leeboard.protocols.consensus.records import Round
from leeboard.protocols.consensus.team import Team

STILL_ROUNDS = 2
FRUITLESS_ROUNDS = 4
WATCHED_ROUNDS = 8
SLIGHT = 0.1
"""Less than this share of what averagers would have done counts as nothing."""


def stuck(team: Team, history: Sequence[Round]) -> tuple[str, str] | None:
    """The outcome and its reason, where more rounds among these agents would not help."""
    last = history[-1]
    recent = history[1:][-STILL_ROUNDS:]
    if len(recent) == STILL_ROUNDS and all(map(_is_still, recent)):
        return "split", (
            f"Nobody has moved for {STILL_ROUNDS} rounds and {len(last.dissent)} of "
            f"{len(last.views)} agents still dissent, so the rest of the budget is kept."
        )
    if _is_fruitless(history, STILL_ROUNDS) and (evidence := _repetition(team, history)):
        return "stalled", f"The team is repeating itself without coming closer ({evidence})."
    if _is_fruitless(history, FRUITLESS_ROUNDS):
        return "stalled", (
            f"Beliefs keep moving but have come no closer in {FRUITLESS_ROUNDS} rounds, "
            "so the rest of the budget is kept."
        )
    return None


def circling(history: Sequence[Round], exact: bool) -> bool:
    """Whether a team under a verifier's advice has come back to old positions again and again.

    Numbers are compared exactly, since a small dose makes small moves that do add up.
    """
    positions = [[view.belief for view in each.views.values()] for each in history]

    def is_old(at: int) -> bool:
        is_near = not exact and history[at].moved <= SLIGHT * history[at].tolerance
        return is_near or positions[at] in positions[:at]

    recent = range(len(history))[-FRUITLESS_ROUNDS + 1 :]
    return all(history[at].plan.advice and is_old(at) for at in recent)


def _repetition(team: Team, history: Sequence[Round]) -> str | None:
    """What the monitor sees repeating in the latest rounds, if it still is."""
    monitor = Monitor()
    for played in history[-WATCHED_ROUNDS:]:
        for turn in team.turns(played).values():
            monitor.feed(turn)
    return monitor.findings[-1].evidence.rstrip(".") if monitor.stuck else None


def _is_still(played: Round) -> bool:
    return played.moved <= SLIGHT * played.plan.expected_move


def _is_fruitless(history: Sequence[Round], rounds: int) -> bool:
    """Whether the latest rounds all failed to beat the best one before them."""
    if len(history) <= rounds:
        return False
    earlier, recent = history[:-rounds], history[-rounds:]
    expected = math.prod(each.plan.expected_share for each in recent)
    goal = min(each.disagreement for each in earlier) * (1 - SLIGHT * max(0.0, 1 - expected))
    return min(each.disagreement for each in recent) >= goal
