"""Grades, periods, fairness, and the chance of a false alarm."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from app.features.scorecards.sections import verdict
from app.risk.core import Column
from app.risk.credit.drift import homogeneity
from app.risk.credit.metrics import auc_variance
from app.risk.credit.partitions import partition
from app.risk.credit.predictions import Predictions
from app.risk.credit.validation import ValidationOptions, validate
from app.risk.credit.verdicts import NEAR_MISS, Evidence, judged
from tests.support.loans import any_model, codes, column, developed, forecast, real_sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def failures(validation):
    return {test.name for test in validation.tests if test.outcome == "fail"}


def test_grades_match_scipy():
    risk = np.repeat([0.005, 0.02, 0.1], [1000, 500, 100])
    bad = np.concatenate([np.arange(n) < bads for n, bads in ((1000, 14), (500, 3), (100, 10))])
    validation = any_model(risk, bad, grades=[0.01, 0.03, 0.1])
    assert [grade.grade for grade in validation.rating.grades] == [1, 2, 4]
    for own in validation.rating.grades:
        bads, n, risk = own.n_bad, own.n, own.mean_probability
        assert own.jeffreys_p_value == pytest.approx(
            stats.beta.cdf(risk, bads + 0.5, n - bads + 0.5)
        )
        tail = min(stats.binom.cdf(bads, n, risk), stats.binom.sf(bads - 1, n, risk))
        assert own.calibration_p_value == pytest.approx(min(2 * tail, 1))
    assert validation.rating.herfindahl == pytest.approx((10**2 + 5**2 + 1) / 16**2)
    assert validation.rating.in_order is False and "Order of the grades" not in failures(validation)
    assert "By grade" in failures(validation)


def test_the_variance_of_auc_and_the_test_of_a_shift_match_their_references():
    risk, bad = forecast(np.random.default_rng(0), 2000)
    wins = risk[bad, None] > risk[~bad]
    delong = sum(wins.mean(axis).var() / wins.shape[1 - axis] for axis in (0, 1))
    rows = Predictions(risk, 1.0 * bad, np.ones(2000))
    assert auc_variance(rows.ranked) == pytest.approx(delong, rel=0.02)
    counts = np.array([[50.0, 30, 19, 1], [62, 20, 30, 0]])
    pooled = [[50, 30, 20], [62, 20, 30]]
    assert homogeneity(counts) == pytest.approx(stats.chi2_contingency(pooled).pvalue)


def test_right_probabilities_seldom_fail_any_test():
    rng, months = np.random.default_rng(0), {"month": np.arange(1500) % 6}
    runs = [any_model(*forecast(rng, 1500), months, by="month") for _ in range(40)]
    assert sum(bool(run.warnings) for run in runs) <= 3
    assert sum(test.threshold or 0 for test in runs[0].tests) == pytest.approx(0.05)


def test_each_kind_of_fault_fails_its_own_test():
    rng = np.random.default_rng(1)
    risk, bad = forecast(rng, 12_000)
    month = np.arange(12_000) % 6

    def failed(probability):
        return failures(any_model(probability, bad, {"month": month}, by="month"))

    assert not failed(risk)
    assert "Level" in failed(risk * 0.85)
    assert "Slope" in failed(expit(1.3 * logit(risk) + 0.55))
    late = failed(np.where(month > 3, rng.permutation(risk), risk))
    assert "AUC over time" in late and "Scores over time" not in late
    assert "Scores over time" in failed(np.where(month == 5, risk * 0.7, risk))
    assert "Ranking" in failed(rng.permutation(risk))
    assert "Order of the grades" in failed(np.where(risk > 0.32, 0.015, risk))


def test_a_real_card_that_is_too_extreme_on_later_loans_is_flagged():
    loans = real_sample("modeldata", "lending_club", "Class", "bad")
    later = loans.take(np.arange(7000, len(loans)))
    validation = validate(developed(loans.take(np.arange(7000))), later, ValidationOptions())
    assert validation.recalibration.platt.slope.upper < 0.95
    assert failures(validation) == {"Slope"} and "miscalibrated" in codes(validation)


def test_a_fall_from_the_training_auc_is_shown_and_is_no_decay():
    staff = real_sample("modeldata", "attrition", "Attrition", "Yes")
    order = np.random.default_rng(0).permutation(len(staff))
    scorecard = developed(staff.take(order[:735]), holdout=0)
    validation = validate(scorecard, staff.take(order[735:]), ValidationOptions())
    assert validation.auc_change.change.estimate < 0
    assert "Change in AUC" not in [test.name for test in validation.tests]


def test_a_pass_that_is_owed_to_the_other_tests_says_so():
    evidence = [
        Evidence("calibration", "Slope", "miscalibrated", p, "") for p in (0.01, 0.03, 0.06)
    ]
    tests = judged(evidence, 0.95)
    assert [test.outcome for test in tests] == ["fail", "pass", "pass"]
    assert [test.finding for test in tests] == ["", f" {NEAR_MISS}", ""]
    assert verdict(tests[1:]) == ["All 2 tests pass. Passed narrowly: calibration (slope)."]


def test_probabilities_of_0_and_1_are_judged_like_any_others():
    risk, bad = forecast(np.random.default_rng(5), 6000, level=-4)
    rounded, months = risk.round(2), {"month": np.arange(6000) % 3}
    assert (rounded == 0).mean() > 0.05
    assert any_model(rounded, bad).recalibration.platt.slope.estimate == pytest.approx(1, abs=0.15)
    assert "Level" in failures(any_model(1.0 * (risk > 0.2), bad, months, by="month"))
    assert "Level" not in failures(any_model(1.0 * bad, bad, months, by="month"))


def test_sampling_the_goods_raises_no_alarm_and_hides_no_fault():
    rng = np.random.default_rng(2)
    risk, bad = forecast(rng, 30_000)
    kept = bad | (rng.random(30_000) < 0.1)
    weights = np.where(bad, 1.0, 10.0)[kept]
    assert not failures(any_model(risk[kept], bad[kept], weights=weights))
    assert "Level" in failures(any_model(0.85 * risk[kept], bad[kept], weights=weights))


def test_segments_may_differ_and_get_their_own_figures():
    risk, bad = forecast(np.random.default_rng(3), 4000)
    product = np.where(risk > 0.1, "card", "mortgage")
    validation = any_model(risk, bad, {"product": product}, by="product")
    assert validation.by.kind == "segments" and not codes(validation)
    for group in validation.by.groups:
        own = product == group.name
        assert group.auc.estimate == pytest.approx(roc_auc_score(bad[own], risk[own]))
        assert group.bad_rate.estimate == pytest.approx(bad[own].mean())


@pytest.mark.parametrize(
    ("name", "values", "labels", "periods"),
    [
        (
            "x",
            [dt.date(2024, 2, 29), None, dt.date(1969, 12, 31)],
            ["1969-12", "2024-02", "missing"],
            2,
        ),
        ("x", [dt.date(2024, 2, 2), dt.date(2024, 2, 1)], ["2024-02-01", "2024-02-02"], 2),
        ("x", ["Jan-2024", "Dec-2023", None], ["2023-12", "2024-01", "missing"], 2),
        ("x", ["2024-Q1", "2023-Q4"], ["2023-Q4", "2024-Q1"], 2),
        ("x", [202401, 202312], ["202312", "202401"], 2),
        ("month", [10, 9], ["9", "10"], 2),
        ("term", [60, 36], ["36", "60"], 0),
        ("x", [True, False], ["false", "true"], 0),
        ("x", [None], ["missing"], 0),
    ],
)
def test_periods_are_told_from_segments(name, values, labels, periods):
    found = partition(Column.of(name, pl.Series(values)))
    assert (found.labels, found.n_periods) == (labels, periods)


def test_many_values_make_few_parts():
    days = pl.date_range(dt.date(2015, 1, 1), dt.date(2024, 12, 31), eager=True)
    assert partition(Column.of("x", days)).labels[::39] == ["2015-Q1", "2024-Q4"]
    assert partition(column([f"shop {at}" for at in range(500)])).labels[60:] == ["all others"]
    assert len(partition(column(list(range(500)))).labels) == 5


def test_the_unluckiest_of_many_groups_is_no_adverse_impact():
    rng = np.random.default_rng(6)
    states = {"state": rng.integers(40, size=1600).astype(str)}
    runs = [any_model(*forecast(rng, 1600), states, protected=["state"]) for _ in range(5)]
    assert (
        min(
            g.approval_ratio.estimate
            for g in runs[0].fairness.protected[0].groups
            if g.approval_ratio
        )
        < 0.8
    )
    assert not any("adverse_impact" in codes(run) for run in runs)


def test_fairness_matches_counts_and_names_the_proxy():
    rng = np.random.default_rng(4)
    minority = rng.random(6000) < 0.2
    district, noise = rng.normal(1.5 * minority), rng.normal(size=6000)
    risk = expit(-2.5 + district + noise / 2)
    bad = rng.random(6000) < risk * np.where(minority, 0.7, 1)
    validation = any_model(
        risk,
        bad,
        {"group": np.where(minority, "few", "many")},
        {"district": district, "noise": noise},
        protected=["group"],
        cutoff=0.2,
    )
    (found,), approved = validation.fairness.protected, risk < 0.2
    few = found.groups[0]
    counts = [n for own in (minority, ~minority) for n in (approved[own].sum(), own.sum())]
    assert few.approval_rate.ends[1:] == pytest.approx(
        proportion_confint(*counts[:2], method="beta")
    )
    ratio = confint_proportions_2indep(*counts, compare="ratio", method="log")
    assert few.approval_ratio.ends[1:] == pytest.approx(ratio, abs=0.003)
    assert few.goods_refused.estimate == pytest.approx((~approved)[minority & ~bad].mean())
    assert few.bads_accepted.estimate == pytest.approx(approved[minority & bad].mean())
    assert [(proxy.feature, proxy.group) for proxy in found.proxies] == [("district", "few")]
    assert {"adverse_impact", "unequal_calibration", "proxy_features"} <= codes(validation)
