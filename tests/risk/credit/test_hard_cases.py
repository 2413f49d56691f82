"""Inputs that break other scorecard tools. The expected values follow from the counts by hand."""

import numpy as np
import pytest

from app.risk.credit.card import Card
from tests.support.loans import MODELS, codes, developed, grouped, scored

EXACT = {"holdout": 0, "penalty": 0}
REGRESSIONS = ("additive", "woe", "nnlr")


def woe(scorecard):
    return [bin.woe for bin in scorecard.card.features[0].bins]


@pytest.mark.parametrize("model", REGRESSIONS)
@pytest.mark.parametrize(
    ("values", "special"),
    [([1, 2, None], []), ([1, 2, -99], [-99]), (["a", "b", None], []), (["a", "b", "?"], ["?"])],
)
def test_missing_and_special_values_score_by_their_own_evidence(model, values, special):
    sample = grouped([180, 160, 40], [20, 40, 60], x=values)
    scorecard = developed(sample, model=model, special_values={"x": special}, **EXACT)
    assert woe(scorecard) == pytest.approx([1.044545, 0.233615, -1.558145], abs=1e-6)
    assert scored(scorecard.card, x=values).probability == pytest.approx([0.1, 0.2, 0.6], abs=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_points_never_oppose_a_declared_direction(model):
    rows = {"util": [0, 1, 0, 1], "late": [0, 0, 1, 1]}
    sample = grouped([360, 95, 50, 260], [40, 5, 50, 140], **rows)
    scorecard = developed(sample, model=model, monotone=dict.fromkeys(rows, "increasing"), **EXACT)
    scores = scored(scorecard.card, **rows)
    assert (scores.points[1::2] <= scores.points[::2]).all()
    if model in REGRESSIONS:
        assert scores.probability == pytest.approx([0.09, 0.09, 0.38, 0.38], abs=1e-7)
        assert [feature.binds for feature in scorecard.card.features] == [True, False]
        assert "constraint_binds" in codes(scorecard)


@pytest.mark.parametrize("penalty", [0, "auto"])
@pytest.mark.parametrize("model", MODELS)
def test_a_manual_bin_with_no_bads_is_kept(model, penalty):
    sample = grouped([50, 80, 30], [0, 20, 20], x=[10, 20, 30])
    scorecard = developed(sample, model=model, cuts={"x": [15, 25]}, holdout=0, penalty=penalty)
    assert woe(scorecard) == pytest.approx([3.228826, 0, -0.980829], abs=1e-6)
    assert "pure_bin" in codes(scorecard)
    probability = scored(scorecard.card, x=[10, 20, 30]).probability
    assert probability[0] > 1e-6
    assert (np.diff(probability) > 0).all()


@pytest.mark.parametrize("model", MODELS)
def test_manual_bins_with_no_goods_or_no_rows_are_kept_too(model):
    sample = grouped([50, 80, 0], [10, 20, 20], x=[10, 20, 30])
    scorecard = developed(sample, model=model, cuts={"x": [-5, 15, 16, 25, 99]}, **EXACT)
    assert len(woe(scorecard)) == 6
    probability = scored(scorecard.card, x=[-9, 10, 15, 20, 30, 100]).probability
    assert ((probability > 1e-4) & (probability < 1 - 1e-6)).all()


@pytest.mark.parametrize("model", REGRESSIONS)
def test_a_reloaded_card_keeps_its_scaling(model):
    sample = grouped([180, 120], [20, 80], x=[1, 2])
    scaling = {"pdo": 20, "base_score": 600, "base_odds": 50}
    card = developed(sample, model=model, scaling=scaling, **EXACT).card
    before, after = (
        scored(c, x=[1, 2]) for c in (card, Card.model_validate_json(card.model_dump_json()))
    )
    assert after.probability == pytest.approx([0.1, 0.4], abs=1e-7)
    assert after.points == pytest.approx([550.52, 498.82], abs=0.005)
    assert after.points.tolist() == before.points.tolist()
