import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from app.risk.core import InputError, losses
from app.risk.tails.answers import answer, predictive_level, quantiles
from app.risk.tails.fit import fit_tail
from app.risk.tails.options import TailOptions, TailQuestion
from app.risk.tails.results import TailFit
from app.risk.tails.sample import Sample

methods = pytest.mark.parametrize("method", ["auto", "mle"])


def rng(seed=0):
    return np.random.default_rng(seed)


def fit(values, row_ids=None, timestamps=None, **options):
    return fit_tail(values, TailOptions(**options), row_ids=row_ids, timestamps=timestamps)


def levels(model):
    return np.array([entry.level.ends for entry in model.return_levels])


def width(result):
    return np.ptp(levels(result.gpd)[-1])


def codes(result):
    return {warning.code for warning in result.warnings}


@given(
    st.integers(0, 1000), st.integers(-9, 9), st.floats(-1e4, 1e4), st.sampled_from(["auto", "mle"])
)
def test_fits_follow_a_shift_and_a_change_of_unit(seed, power, shift, method):
    values, unit = rng(seed).lognormal(0, 0.7, 900), 10.0**power
    plain, moved = fit(values, method=method), fit(unit * (values + shift), method=method)
    for one, other in ((plain.gpd, moved.gpd), (plain.gev, moved.gev)):
        assert levels(other) / unit - shift == approx(levels(one), rel=1e-3)
        assert other.scale.estimate / unit == approx(one.scale.estimate, rel=1e-3)
        assert other.shape.estimate == approx(one.shape.estimate, abs=1e-3)


@methods
def test_a_lower_tail_mirrors_the_upper(method):
    values = rng().gumbel(size=2000)
    upper = fit(values, method=method, threshold=2.0, tolerances=[6.0])
    lower = fit(-values, method=method, threshold=-2.0, tolerances=[-6.0], tail="lower")
    assert (lower.gpd.threshold, lower.gpd.shape) == (-2.0, upper.gpd.shape)
    assert lower.gev.location == upper.gev.location
    assert levels(lower.gpd) == approx(-levels(upper.gpd)[:, [0, 2, 1]])
    assert lower.gpd.worst_case.bound == -upper.gpd.worst_case.bound
    chances = [each.gpd.exceedance_probabilities[0].probability for each in (lower, upper)]
    assert chances[0] == chances[1] and lower.verdict.risk == upper.verdict.risk
    assert (lower.data.maximum, lower.data.minimum) == (-upper.data.minimum, -upper.data.maximum)


def test_the_default_parameters_agree_with_the_model_at_three_levels():
    result = fit(np.abs(rng().standard_t(4, 5000)))
    gpd, gev = result.gpd, result.gev
    chances = np.array([gpd.exceedance_rate, gpd.exceedance_rate / 4, 1 / 5000])
    law = stats.genpareto(gpd.shape.estimate, gpd.threshold, gpd.scale.estimate)
    assert law.isf(chances / gpd.exceedance_rate) == approx(quantiles(result, chances), rel=2e-3)
    chances = -np.expm1(-1 / np.array([gev.block_size, 4 * gev.block_size, 5000]))
    law = stats.genextreme(-gev.shape.estimate, gev.location.estimate, gev.scale.estimate)
    assert law.ppf((1 - chances) ** gev.block_size) == approx(quantiles(result, chances), rel=2e-3)


def test_textbook_estimates_follow_from_the_reported_parameters():
    result = fit(
        np.abs(rng().standard_t(4, 5000)), method="mle", return_periods=[2e4], tolerances=[20.0]
    )
    gpd, gev = result.gpd, result.gev
    law = stats.genpareto(gpd.shape.estimate, gpd.threshold, gpd.scale.estimate)
    level, shortfall = gpd.return_levels[0].level, gpd.return_levels[0].expected_shortfall
    assert level.estimate == approx(law.isf(1 / (2e4 * gpd.exceedance_rate)))
    assert shortfall.estimate == approx(law.expect(lb=level.estimate, conditional=True))
    chance = gpd.exceedance_probabilities[0].probability.estimate
    assert chance == approx(gpd.exceedance_rate * law.sf(20))
    law = stats.genextreme(-gev.shape.estimate, gev.location.estimate, gev.scale.estimate)
    assert levels(gev)[0, 0] == approx(law.ppf((1 - 1 / 2e4) ** gev.block_size))


@methods
def test_short_periods_come_from_the_data_themselves(method):
    values = rng().lognormal(size=200_000)
    result = fit(values, method=method, return_periods=[2.0, 10.0], tolerances=[2.0, -1.0])
    for entry in result.gpd.return_levels:
        level, lower, upper = entry.level.ends
        assert level == approx(np.quantile(values, 1 - 1 / entry.period), rel=1e-3)
        assert lower < stats.lognorm.isf(1 / entry.period, 1) < upper < 1.02 * lower
        assert entry.expected_shortfall.estimate == approx(values[values > level].mean(), rel=5e-3)
    chances = [entry.probability.estimate for entry in result.gpd.exceedance_probabilities]
    assert chances == approx([np.mean(values > 2), 1], rel=2e-3)
    assert np.all(np.diff(quantiles(result, np.geomspace(0.999, 1e-8, 500))) > 0)


@pytest.mark.parametrize(
    "options", [{}, {"method": "mle"}, {"method": "mle", "bootstrap": 100}, {"block_size": 20}]
)
def test_a_stored_fit_gives_its_own_answers_again(options):
    result = fit(rng().exponential(size=1500).round(1), tolerances=[7.0], **options)
    again = answer(
        TailFit.model_validate_json(result.model_dump_json()), TailQuestion(tolerances=[7.0])
    )
    for first, second in ((result.gpd, again.gpd), (result.gev, again.gev)):
        assert second.model_dump() == first.model_dump(include=set(type(second).model_fields))


def test_a_predictive_level_is_exceeded_as_often_as_it_says():
    samples = (rng(seed).exponential(size=1000) for seed in range(60))
    chances = [np.exp(-predictive_level(fit(each, model="gpd"), 2000)) for each in samples]
    assert np.mean(chances) == approx(1 / 2000, rel=0.3)


def test_bootstrap_intervals_resemble_the_profiles():
    values, options = rng().exponential(size=20_000), {"method": "mle", "threshold": 2.0}
    profile, bootstrap = fit(values, **options), fit(values, bootstrap=300, **options)
    assert width(bootstrap) == approx(width(profile), rel=0.2)
    assert bootstrap.gev.shape.ends == approx(profile.gev.shape.ends, abs=0.05)


@methods
def test_repeating_rows_adds_no_information(method):
    values = rng().lognormal(size=800)
    once = fit(values, method=method, model="gpd")
    ids = np.tile(np.arange(800) * 10**12, 30)
    repeated = fit(np.tile(values, 30), ids, method=method)
    assert (repeated.n, repeated.n_effective) == (24_000, 800)
    assert levels(repeated.gpd) == approx(levels(once.gpd), rel=0.02)


def test_bursts_widen_the_intervals_and_enter_the_worst_case():
    values = np.repeat(rng().exponential(size=3000), 4)
    allowed, ignored = fit(values), fit(values, clustering="ignore")
    assert allowed.clustering.extremal_index == approx(0.25, abs=0.08)
    assert "clustered" in codes(allowed) and allowed.n_effective < 4000
    assert width(allowed) > 1.3 * width(ignored)
    assert allowed.gpd.worst_case.bound == approx(stats.expon.ppf(0.95 ** (1 / 250)), rel=0.2)


def test_sorted_values_are_not_taken_for_one_long_burst():
    values = rng().exponential(size=3000)
    as_sorted = fit(np.sort(values))
    assert "sorted_values" in codes(as_sorted) and as_sorted.n_effective == 3000
    assert levels(as_sorted.gev) == approx(levels(fit(values).gev))
    assert abs(fit(np.sort(values), method="mle").gev.shape.estimate) < 0.3


def test_values_that_are_mostly_zero():
    samples = (
        rng(seed).exponential(size=5000) * (rng(seed + 99).random(5000) < 0.06)
        for seed in range(90)
    )
    fits = [fit(each, return_periods=[15_000.0]) for each in samples]
    estimates = np.array([[levels(each.gpd)[0, 0], levels(each.gev)[0, 0]] for each in fits])
    assert np.median(estimates, axis=0) == approx([np.log(900)] * 2, rel=0.12)


def test_calendar_blocks_and_periods_in_years():
    days = np.arange("1990-01-01", "2020-01-11", dtype="datetime64[D]")
    values, shuffle = rng().gumbel(size=len(days)), rng(1).permutation(len(days))
    options = {"period_unit": "years", "return_periods": [100.0], "method": "mle"}
    result = fit(values[shuffle], timestamps=days[shuffle], block_size="year", **options)
    years = days.astype("datetime64[Y]")
    maxima = np.array([values[years == year].max() for year in np.unique(years)[:-1]])
    assert result.gev.n_blocks == 30 and "incomplete_blocks" in codes(result)
    assert result.gev.location == fit(maxima, block_size=1, model="gev", method="mle").gev.location
    counted = fit(values, method="mle", return_periods=[36_524.25])
    assert levels(result.gpd) == approx(levels(counted.gpd))


def test_an_incomplete_block_is_kept_if_it_holds_the_maximum():
    values = np.append(rng().exponential(size=1004), 50)
    assert fit(values, method="mle", block_size=10).sketch.gev.values[0] == 50


@pytest.mark.parametrize(
    ("law", "count", "tail", "risk"),
    [
        (stats.pareto(2), 5000, "heavy", "high"),
        (stats.expon(), 100_000, "exponential", "medium"),
        (stats.uniform(), 5000, "bounded", "low"),
        (stats.halfnorm(), 60, "inconclusive", "inconclusive"),
    ],
)
def test_the_verdict_respects_the_interval(law, count, tail, risk):
    verdict = fit(law.rvs(count, random_state=1)).verdict
    assert (verdict.tail, verdict.risk) == (tail, risk)


@pytest.mark.parametrize(
    ("tolerance", "risk"), [(4.0, "high"), (9.2, "inconclusive"), (30.0, "low")]
)
def test_risk_is_judged_against_a_tolerance(tolerance, risk):
    assert fit(rng().exponential(size=5000), tolerances=[tolerance]).verdict.risk == risk


def test_diagnostics_match_their_definitions():
    values = rng().lognormal(size=3000)
    result = fit(values, method="mle", threshold=3.0)
    scan = result.diagnostics.thresholds
    for threshold, mean, cv in zip(scan.threshold, scan.mean_excess, scan.residual_cv, strict=True):
        excesses = values[values > threshold] - threshold
        assert (mean, cv) == approx((excesses.mean(), excesses.std(ddof=1) / excesses.mean()))
    known = {"c": result.gpd.shape.estimate, "loc": 3, "scale": result.gpd.scale.estimate}
    test = stats.goodness_of_fit(
        stats.genpareto, values[values > 3], known_params=known, n_mc_samples=1
    )
    assert result.diagnostics.goodness_of_fit.statistic == approx(test.statistic, rel=1e-3)
    assert result.diagnostics.models_agree


def test_the_test_of_fit_has_its_size_and_some_power():
    options = {"method": "mle", "model": "gpd", "threshold": 0.0}
    fits = [fit(rng(seed).pareto(5, 150), **options) for seed in range(150)]
    p_values = np.array([each.diagnostics.goodness_of_fit.p_value for each in fits])
    assert np.mean(p_values < 0.1) == approx(0.1, abs=0.06)
    assert "poor_fit" in codes(fit(rng().gamma(3, size=500), **options))


AWKWARD = {
    "one huge": lambda draw: np.append(draw.normal(size=200), 1e140),
    "subnormal": lambda draw: np.append(draw.exponential(size=200) * 1e-318, 1),
    "all magnitudes": lambda draw: 10 ** draw.uniform(-300, 149, 60),
    "far from zero": lambda draw: 1e15 + draw.exponential(size=200),
    "capped": lambda draw: np.minimum(draw.exponential(size=500), 2),
    "few distinct": lambda draw: draw.poisson(1, 300) * 1.0,
    "random walk": lambda draw: draw.normal(size=300).cumsum(),
}


@methods
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_values_get_ordered_levels_or_a_refusal(name, method):
    questions = {"return_periods": [1.001, 100.0, 1e15], "tolerances": [0.0, 1e308, -1e308]}
    for seed in range(3):
        try:
            result = fit(AWKWARD[name](rng(seed)), method=method, **questions)
        except InputError as error:
            assert error.code == "constant_tail"
        else:
            assert (estimates := levels(result.gpd)[:, 0].tolist()) == sorted(estimates)


def test_losses():
    actual, predicted = np.array([1.0, 0.0, np.nan]), np.array([0.8, 1.0, 0.5])
    expected = {
        "absolute": [0.2, 1],
        "signed": [0.2, -1],
        "brier": [0.04, 1],
        "log_loss": -np.log([0.8, 1e-15]),
    }
    for loss, values in expected.items():
        assert losses(actual, predicted, loss) == approx([*values, np.nan], nan_ok=True)
    assert losses(np.array([-4.0]), np.array([-5.0]), "relative") == approx([0.25])
    with pytest.raises(InputError, match="index 1, actual is 0"):
        losses(actual, predicted, "relative")
    with pytest.raises(InputError, match="predicted must be from 0 to 1"):
        losses(actual, 2 * predicted, "log_loss")


@pytest.mark.parametrize("seed", range(6))
def test_values_that_differ_only_by_rounding_can_be_fitted(seed):
    rng = np.random.default_rng(seed)
    values = np.repeat([0, 1 / 36, 0.140625, 0.390625, 25 / 36, 1, 4], [18, 5, 2, 1, 1, 5, 1])
    values = rng.permutation(values * (1 + 2.2e-16 * rng.integers(-2, 3, len(values))))
    location = fit_tail(values, TailOptions(confidence=0.999)).gev.location
    assert location.lower <= location.estimate <= location.upper


def test_a_bin_that_spans_many_magnitudes_keeps_its_points():
    values = np.concatenate([np.zeros(38), -(10.0 ** np.arange(1, 133, 6))])
    for seed in range(20):
        scaled = values * np.random.default_rng(seed).uniform(1, 9, len(values))
        sample = Sample.of(scaled)
        points = sample.condensed()
        for cut in sample.cuts:
            assert points.above(sample.values[cut]).weights.sum() == pytest.approx(cut)


def test_the_worst_case_of_a_long_horizon_is_no_less_than_a_lone_outlier():
    fit = fit_tail(np.append(np.random.default_rng(0).exponential(size=2000), 1e6), TailOptions())
    assert min(fit.gpd.worst_case.bound, fit.gev.worst_case.bound) >= 1e6


def test_counts_that_tie_at_the_top_are_not_called_capped():
    values = np.repeat(np.arange(6.0), [900, 600, 300, 100, 30, 7])
    fit = fit_tail(values, TailOptions(), ordered=False)
    assert "capped_values" not in [notice.code for notice in fit.warnings]


def test_the_summary_keeps_the_digits_that_matter():
    fit = fit_tail(np.random.default_rng(0).normal(1000, 0.01, 2000), TailOptions())
    stated = fit.verdict.summary.split("below ")[1].split(". ")[0].replace(",", "")
    assert float(stated) == pytest.approx(fit.gpd.worst_case.bound, abs=1e-3)
