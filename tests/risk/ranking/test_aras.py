import numpy as np
import pytest
from scipy import stats

from app.risk.ranking.aras import DecisionMatrix, ranks

MATRIX = np.random.default_rng(0).lognormal(size=(7, 4))


def test_scores_and_utilities_by_hand():
    table, weights = DecisionMatrix(np.array([[1.0, 6], [3, 2]])), np.array([0.25, 0.75])
    assert table.scores(weights) == pytest.approx([0.25 / 5 + 0.75 * 0.6, 0.25 * 0.6 + 0.75 / 5])
    assert table.utilities(weights) == pytest.approx([0.2 / 0.5, 0.2 / 0.3])


def test_weighting_schemes_follow_their_definitions():
    extended = np.vstack([MATRIX, MATRIX.min(axis=0)])
    scaled = (MATRIX - MATRIX.min(axis=0)) / np.ptp(MATRIX, axis=0)
    merits = {
        "equal": np.ones(4),
        "sd": (extended / extended.sum(axis=0)).std(axis=0),
        "cv": stats.variation(MATRIX),
        "critic": scaled.std(axis=0) * (1 - np.corrcoef(scaled.T)).sum(axis=0),
    }
    for scheme, merit in merits.items():
        assert DecisionMatrix(MATRIX).weights(scheme) == pytest.approx(merit / merit.sum())


@pytest.mark.parametrize("scheme", ["sd", "cv", "critic"])
def test_constant_criteria_and_infinite_alternatives_change_nothing(scheme):
    weights = DecisionMatrix(MATRIX).weights(scheme)
    wider = DecisionMatrix(np.c_[MATRIX, np.full(7, 0.1)])
    assert wider.weights(scheme) == pytest.approx([*weights, 0])
    longer = DecisionMatrix(np.vstack([MATRIX, [1e-3, np.inf, 1, 1]]))
    assert longer.weights(scheme) == pytest.approx(weights)
    assert longer.scores(weights) == pytest.approx(
        [*DecisionMatrix(MATRIX).scores(weights), np.inf]
    )
    assert DecisionMatrix(np.ones((3, 2))).weights(scheme) == pytest.approx([0.5, 0.5])


def test_equal_scores_share_a_rank():
    scores = np.random.default_rng(0).integers(4, size=(20, 6)) * 1.0
    assert (ranks(scores) == stats.rankdata(scores, "min", axis=1)).all()


def test_gains_are_weighed_from_their_maxima():
    table, extended = DecisionMatrix(MATRIX, gains=True), np.vstack([MATRIX, MATRIX.max(axis=0)])
    spreads = (extended / extended.sum(axis=0)).std(axis=0)
    assert table.weights("sd") == pytest.approx(spreads / spreads.sum())
    for scheme in ("cv", "critic"):
        assert table.weights(scheme) == pytest.approx(DecisionMatrix(MATRIX).weights(scheme))
