import numpy as np
import pytest

from app.risk.assessment import row_errors
from app.risk.assessment.clusters import inflation
from app.risk.assessment.segments import weak_segments
from app.risk.assessment.tail import fit_errors
from app.risk.core import Column
from app.risk.tails.options import TailOptions
from tests.support.assessments import assess, validation_of


def linear_table(n, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n, 4))
    return x, x.sum(axis=1) + noise * rng.normal(size=n)


def test_rows_are_the_sample_so_rounds_do_not_narrow_the_interval():
    validation = validation_of(*linear_table(500), "linear")
    few, many = (assess(validation, rounds).tail for rounds in (10, 200))
    assert many.n_effective <= 500
    narrow, wide = (fit.gpd.return_levels[1].level for fit in (many, few))
    assert narrow.upper - narrow.lower == pytest.approx(wide.upper - wide.lower, rel=0.25)


def test_intervals_cover_the_known_noise():
    # P(|Z| > 3.29) = 1/1000; fitting five coefficients to 400 rows adds 0.6%.
    truth = 3.2905 * np.sqrt(1 + 5 / 400)
    results = [assess(validation_of(*linear_table(500, seed), "linear")) for seed in range(30)]
    levels = [result.tail.gpd.return_levels[1].level for result in results]
    assert sum(level.lower <= truth <= level.upper for level in levels) >= 26
    assert sum(result.held_out.passed for result in results) >= 27
    assert sum(bool(result.root_causes.segments) for result in results) <= 3


def test_one_rare_error_does_not_lift_the_lower_end_of_bounded_errors():
    rng, rows, by_row = np.random.default_rng(5), np.arange(500), row_errors.RowErrors(500)
    own = rng.uniform(size=500)
    for errors in own + 0.03 * rng.normal(size=(40, 500)):
        by_row.add(rows, errors, errors)
    truth = np.quantile(rng.uniform(size=10**6) + 0.03 * rng.normal(size=10**6), 0.999)
    gpd = fit_errors(by_row, 1, TailOptions()).gpd
    assert gpd.return_levels[1].level.lower < truth < gpd.return_levels[1].level.upper
    assert gpd.end_point >= by_row.max_error.max()


@pytest.mark.parametrize(
    ("loss", "n_classes", "most"), [("brier", 2, 1), ("brier", 3, 2), ("log_loss", 2, 34.5388)]
)
def test_no_answer_exceeds_the_largest_possible_loss(loss, n_classes, most):
    x, y = linear_table(400, noise=0.15)
    validation = validation_of(x, y.argsort().argsort() * n_classes // 400, "knn", loss=loss)
    result = assess(validation, 10, tolerances=[most], return_periods=[100, 1e9])
    assert result.largest_loss == pytest.approx(most, rel=1e-5)
    tail = result.tail
    for model in filter(None, (tail.gpd, tail.gev)):
        assert model.worst_case.bound <= most
        assert model.exceedance_probabilities[0].probability.upper == 0
        near, far = (entry.level for entry in model.return_levels)
        assert near.lower < near.estimate <= far.estimate <= far.upper == result.largest_loss
        assert far.lower <= tail.data.maximum
    for entry in tail.gpd.return_levels:
        shortfall = entry.expected_shortfall
        assert entry.level.lower <= shortfall.lower <= shortfall.estimate <= shortfall.upper <= most
    assert all(entry.level <= most for entry in result.held_out.levels)


def test_auto_runs_more_rounds_for_an_unstable_model_and_reports_why():
    x, y = linear_table(300)
    steady, jumpy = (assess(validation_of(x, y, model)) for model in ("ridge", "decision_tree"))
    assert 2 * steady.rounds < jumpy.rounds
    assert steady.spread[0].sd < jumpy.spread[0].sd
    assert steady.root_causes.all_rows.instability < 0.02
    assert jumpy.root_causes.all_rows.instability > 0.15


def test_the_weak_range_category_and_gap_are_found():
    rng = np.random.default_rng(1)
    load, idle, site = rng.uniform(size=4000), rng.normal(size=4000), rng.integers(8, size=4000)
    gap = rng.random(4000) < 0.08
    y = rng.normal(size=4000) * np.where((load > 0.9) | (site == 3) | gap, 4, 1)
    y[123] = 99
    features = [
        Column("load", load),
        Column("idle", idle),
        Column("twice the load", 2 * load),
        Column("site", site.astype(float), list("abcdefgh")),
        Column("sensor", np.where(gap, np.nan, rng.normal(size=4000))),
    ]
    result = assess(validation_of(features, y, "linear"))
    found = {segment.feature: segment for segment in result.root_causes.segments}
    assert found.keys() == {"load", "site", "sensor"}
    assert (found["load"].lower, found["load"].upper) == (pytest.approx(0.9, abs=0.02), None)
    assert found["load"].alike[0].startswith("twice the load from 1.")
    assert (found["site"].category, found["site"].n_rows) == ("d", np.sum(site == 3))
    assert found["sensor"].description == "sensor is missing"
    assert (result.worst_rows[0].row, result.worst_rows[0].actual) == (123, 99)
    assert result.worst_rows[0].features["site"] == "abcdefgh"[site[123]]


@pytest.mark.parametrize("group_size", [1, 20])
def test_chance_findings_are_rare_even_when_rows_come_in_groups(group_size):
    rng = np.random.default_rng(2)
    groups, false_findings = np.arange(1000) // group_size, 0
    for _ in range(60):
        effects = rng.normal(size=(11, 1000))[:, groups]
        errors = np.abs(effects[0] + 0.5 * rng.normal(size=1000))
        extreme = errors > np.quantile(errors, 0.95)
        features = [Column("x", values) for values in effects[1:]]
        found = weak_segments(features, np.arange(1000), extreme, inflation(extreme, groups))
        false_findings += bool(found)
    assert false_findings <= 3


def test_groups_that_share_their_errors_are_worth_fewer_rows():
    x, y = linear_table(1000, noise=0.2)
    groups = np.arange(1000) // 10
    y += np.random.default_rng(4).normal(size=100)[groups]
    tail = assess(validation_of(x, y, "linear", split="grouped", codes=groups)).tail
    assert 100 <= tail.n_effective < 300


def test_the_held_out_check_fails_when_later_errors_are_larger():
    x, y = linear_table(2000, noise=np.where(np.arange(2000) < 1500, 1, 2))
    result = assess(validation_of(x, y, "linear", split="time"))
    assert not result.held_out.passed
    assert "held_out_exceeded" in {notice.code for notice in result.warnings}


@pytest.mark.parametrize(("noise", "warned"), [(0, True), (1e-6, False)])
def test_a_feature_that_gives_the_target_away_is_pointed_out(noise, warned):
    result = assess(validation_of(*linear_table(100, noise=noise), "linear"), 5)
    assert ("exact_fit" in {notice.code for notice in result.warnings}) == warned


def test_models_are_compared_row_by_row():
    x, y = linear_table(400, noise=0.1)
    (knn, again) = assess(validation_of(x, y, "linear", "knn", "linear"), 10).comparisons
    assert knn.mean_error.lower > 0
    assert knn.exceedance_rate.lower > 0
    assert again.name == "linear 3"
    assert again.mean_error.upper == pytest.approx(0, abs=1e-12)


def test_a_thinned_sample_has_the_same_tail(monkeypatch):
    errors = np.random.default_rng(3).exponential(size=(8, 1000)) * np.linspace(0, 1, 1000) ** 4
    rows, by_row = np.arange(1000), row_errors.RowErrors(1000)
    for line in errors:
        by_row.add(rows, line, line)
    monkeypatch.setattr(row_errors, "_MOST_REPEATS_FITTED", 1400)
    values, row_ids = by_row.sample(rows, rows)
    assert len(values) == 2400
    weights = 1 / np.bincount(row_ids)[row_ids]
    for level in np.quantile(errors, [0.97, 0.999]):
        assert weights[values > level].sum() == pytest.approx(np.sum(errors > level) / 8)
    np.testing.assert_allclose(by_row.predicted_variance, errors.var(axis=0, ddof=1))
