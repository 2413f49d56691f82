from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest, ks_2samp
from sklearn import metrics
from sklearn.calibration import calibration_curve

from app.risk.core import Column
from app.risk.credit.metrics import performance, proportion
from app.risk.credit.recalibration import recalibrate
from app.risk.credit.scoring import Scores
from app.risk.credit.validation import ValidationOptions, validate
from tests.support.loans import codes, developed, simulated

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FRESH, TRUTH = simulated(seed=1)


@pytest.fixture(scope="module")
def scorecard():
    return developed(simulated(6000)[0])


def measured(probability, bad, weights=None):
    weights = np.ones(len(bad)) if weights is None else weights
    return performance(probability, bad, weights, 0.95, np.random.default_rng(0))


def test_metrics_match_scikit_learn_with_ties_and_weights():
    probability, weights = TRUTH.round(2), np.random.default_rng(0).random(len(TRUTH))
    found = measured(probability, FRESH.bad, weights)
    for own, reference in [
        (found.auc, metrics.roc_auc_score),
        (found.average_precision, metrics.average_precision_score),
        (found.brier, metrics.brier_score_loss),
    ]:
        assert own.estimate == pytest.approx(
            reference(FRESH.bad, probability, sample_weight=weights)
        )
        assert own.lower < own.estimate < own.upper
    assert found.gini.estimate == pytest.approx(2 * found.auc.estimate - 1)


def test_ks_and_calibration_match_their_references():
    found = measured(TRUTH, FRESH.bad)
    gaps = np.abs(np.subtract(*calibration_curve(FRESH.bad, TRUTH, n_bins=10, strategy="quantile")))
    assert found.ks.estimate == pytest.approx(ks_2samp(*(TRUTH[FRESH.bad == c] for c in (0, 1)))[0])
    assert (found.ece.estimate, found.mce.estimate) == pytest.approx((gaps.mean(), gaps.max()))
    assert found.ece.lower == found.mce.lower == 0


def test_the_auc_interval_is_as_wide_as_delongs():
    wins = TRUTH[FRESH.bad == 1, None] > TRUTH[FRESH.bad == 0]
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    auc = measured(TRUTH, FRESH.bad).auc
    assert auc.upper - auc.lower == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_a_perfect_ranking_of_few_rows_is_not_certain():
    auc = measured(np.linspace(0.1, 0.9, 20), np.repeat([0.0, 1.0], [16, 4])).auc
    assert auc.lower < 0.95 < auc.estimate == auc.upper == 1


@pytest.mark.parametrize("hits", [0, 7, 40])
def test_a_proportion_has_the_exact_interval(hits):
    found = proportion(hits, 40, 40, 0.9)
    assert (found.lower, found.upper) == pytest.approx(
        tuple(binomtest(hits, 40).proportion_ci(0.9))
    )


def test_the_cutoff_is_the_cheapest_and_its_figures_match(scorecard):
    cutoff = validate(scorecard, FRESH, ValidationOptions(costs={"bad_accepted": 3})).cutoff
    probability, bad = Scores(scorecard.card, FRESH.columns).probability, FRESH.bad
    costs = [np.where(probability >= p, 1 - bad, 3 * bad).mean() for p in np.unique(probability)]
    refused = probability >= cutoff.probability
    assert cutoff.cost == pytest.approx(min(costs))
    assert (
        list(dict(cutoff.confusion).values())
        == metrics.confusion_matrix(bad, refused).ravel()[::-1].tolist()
    )
    found = cutoff.precision.estimate, cutoff.recall.estimate, cutoff.f1.estimate
    assert found == pytest.approx(
        metrics.precision_recall_fscore_support(bad, refused, average="binary")[:3]
    )


def test_recalibration_undoes_a_known_distortion():
    distorted = expit(2 * logit(TRUTH) - 1)
    maps = recalibrate(distorted, FRESH.bad, FRESH.weights, 0.99, np.random.default_rng(0))
    assert maps.platt.slope.lower < 0.5 < maps.platt.slope.upper
    assert maps.platt.intercept.lower < 0.5 < maps.platt.intercept.upper
    before, *after = maps.comparison
    assert all(own.ece < before.ece / 3 for own in after)
    mended = maps.isotonic.apply(np.linspace(1e-9, 1 - 1e-9, 99))
    assert mended[0] > 0 and mended[-1] < 1 and (np.diff(mended) >= 0).all()


def test_rows_like_the_training_rows_raise_no_warning(scorecard):
    assert not codes(validate(scorecard, FRESH, ValidationOptions()))


def test_decay_and_a_higher_rate_are_named(scorecard):
    noisy = np.maximum(FRESH.bad, np.random.default_rng(0).random(len(FRESH)) < 0.3)
    validation = validate(scorecard, replace(FRESH, bad=noisy), ValidationOptions())
    assert codes(validation) == {"auc_decay", "miscalibrated"}


def test_a_shift_is_found_without_outcomes_and_stays_finite(scorecard):
    columns = {**FRESH.columns, "debt": Column("debt", np.abs(FRESH.columns["debt"].values) + 0.5)}
    sample = replace(FRESH, columns=columns, bad=np.full(len(FRESH), np.nan))
    validation = validate(scorecard, sample, ValidationOptions())
    moved, *rest = validation.drift.features
    assert (moved.name, moved.verdict, validation.performance) == ("debt", "unstable", None)
    assert moved.empty_bins[0].startswith("under")
    assert all(shift.verdict == "stable" for shift in rest)
    assert codes(validation) == {"no_outcomes", "score_shift", "feature_shift"}
