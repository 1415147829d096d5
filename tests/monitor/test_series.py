import json

import numpy as np
import pytest

from leeboard.errors import LeeboardError
from leeboard.monitor.series import check_series

ROUNDS = np.arange(60)


def kinds(beliefs):
    return [finding.kind for finding in check_series(beliefs)]


def delayed(delay, share_of_ceiling):
    dose = share_of_ceiling * 2 * np.sin(np.pi / (4 * delay + 2))
    errors = [1.0] * (delay + 1)
    for _ in ROUNDS:
        errors.append(errors[-1] - dose * errors[-1 - delay])
    return errors[delay:]


@pytest.mark.parametrize("delay", [0, 1, 2, 3, 5])
def test_a_dose_swings_above_the_ceiling_and_not_well_below_it(delay):
    for share in (0.2, 0.5, 0.8):
        assert kinds(delayed(delay, share)) == []
    for share in (1, 1.05, 1.3, 2):
        assert kinds(delayed(delay, share)) == ["oscillation"]


@pytest.mark.parametrize("period", [2, 3, 4, 7, 10, 22])
def test_noisy_swings_are_found_at_any_period(period):
    noise = np.random.default_rng(period).normal(0, 1, (60, 3))
    assert kinds(100 + 20 * np.cos(2 * np.pi * ROUNDS / period)[:, None] + noise) == ["oscillation"]


def test_detected_is_the_first_round_that_shows_it():
    series = delayed(2, 1.1)
    (finding,) = check_series(series)
    assert check_series(series[: finding.detected + 1]) == [finding]
    assert check_series(series[: finding.detected]) == []


@pytest.mark.parametrize("seed", range(20))
def test_a_team_that_settles_with_noise_is_healthy(seed):
    noise = np.random.default_rng(seed).normal(0, 0.5, (60, 3))
    assert kinds(np.outer(0.7**ROUNDS, [-30, 5, 25]) + 50 * (seed % 2) + noise) == []


def test_a_team_frozen_apart_has_stalled():
    (finding,) = check_series([[0, 100], [20, 80], *[[30, 70]] * 10])
    assert (finding.kind, finding.onset, finding.detected) == ("stall", 2, 7)


def test_agreement_and_slow_progress_are_no_stall():
    assert kinds([[42, 42, 42]] * 20) == []
    assert kinds([[1000, 1001]] * 20) == []
    assert kinds(np.outer(0.98**ROUNDS, [-1, 1])) == []


def test_a_missing_belief_leaves_the_last_one_standing():
    beliefs = np.array([[30, 70, np.nan]] * 10)
    beliefs[0, 0], beliefs[4, 1] = np.nan, np.inf
    assert kinds(beliefs) == ["stall"]
    assert kinds([]) == kinds([[np.nan]]) == []


@pytest.mark.parametrize("beliefs", [[[1, 2], [3]], [["a"]], np.zeros((2, 2, 2))])
def test_what_is_no_table_of_numbers_is_refused(beliefs):
    with pytest.raises(LeeboardError, match="a row a round"):
        check_series(beliefs)


def test_recorded_runs_swing_only_under_a_late_verifier(real_data):
    runs = json.loads((real_data / "delayed-verification" / "expA_v3.json").read_text())["runs"]
    flagged = [run["delta"] for run in runs if kinds(run["e"])]
    assert set(flagged) == {6}
    assert len(flagged) >= 15


def test_slow_swings_that_run_away_are_found_before_they_turn_again():
    beliefs = np.interp(np.arange(22), [0, 6, 14, 21], [-1, 5, -12, 22])
    assert kinds(beliefs) == ["oscillation"]
