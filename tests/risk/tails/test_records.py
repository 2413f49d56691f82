"""Records as people have them: seasonal, gappy, bursty, rounded, capped and censored."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from app.risk.core import InputError
from app.risk.tails import TailOptions, fit_tail, quantiles
from tests.support import real

DAYS = np.arange("1980-01-01", "2020-01-01", dtype="datetime64[D]")
YEARLY = {"period_unit": "years"}


def rng(seed=0):
    return np.random.default_rng(seed)


def fit(values, timestamps=None, censored=None, **options):
    return fit_tail(values, TailOptions(**options), timestamps=timestamps, censored=censored)


def level(model):
    return model.return_levels[0].level


def holds(estimate, truth):
    return estimate.lower <= truth <= estimate.upper


def codes(result):
    return {warning.code for warning in result.warnings}


@pytest.mark.parametrize("blocks", ["auto", 30, "week", "month"])
@pytest.mark.parametrize("name", real.SERIES)
def test_levels_agree_with_a_count_of_the_data(name, blocks):
    values, times = real.SERIES[name]()
    n = np.count_nonzero(~np.isnan(values))
    periods = [period for period in (2, 5, 20, 100, n / 30, n / 10) if period <= n / 10]
    result = fit(values, times, return_periods=periods, block_size=blocks)
    slack = result.sketch.resolution / 2
    for model in (result.gpd, result.gev):
        for entry in model.return_levels:
            expected, found = n / entry.period, entry.level.estimate
            assert np.sum(values > found + slack) <= 1.1 * expected + 1
            assert np.sum(values >= found - slack) >= 0.9 * expected - 1


@pytest.mark.parametrize("name", real.SERIES)
def test_a_threshold_of_our_own_choice_is_never_called_a_poor_fit(name):
    assert "poor_fit" not in codes(fit(*real.SERIES[name]()))


def test_the_one_year_heat_is_passed_about_once_a_year():
    heat, days = real.SERIES["Melbourne heat (seasonal)"]()
    result = fit(heat, days, return_periods=[1], **YEARLY)
    assert np.sum(heat > level(result.gpd).estimate) == approx(10, abs=2)


def test_yearly_blocks_do_not_move_the_two_year_heat():
    heat, days = real.SERIES["Clemson heat (seasonal, gappy)"]()
    result = fit(heat, days, return_periods=[2], block_size="year", **YEARLY)
    assert result.gev.n_blocks == 91
    assert np.sum(heat > level(result.gev).estimate) == approx(45, abs=20)


def test_the_test_of_fit_is_of_the_reported_parameters():
    claims = real.column("evir/danish", "dat")
    result = fit(claims)
    gpd, beyond = result.gpd, claims[claims > result.gpd.threshold]
    known = {"c": gpd.shape.estimate, "loc": gpd.threshold, "scale": gpd.scale.estimate}
    test = stats.goodness_of_fit(stats.genpareto, beyond, known_params=known, n_mc_samples=1)
    statistic = result.diagnostics.goodness_of_fit.statistic * result.n / result.n_effective
    assert statistic == approx(test.statistic, rel=1e-3)
    shape, _, scale = stats.genpareto.fit(beyond, floc=gpd.threshold)
    assert (gpd.textbook.shape, gpd.textbook.scale) == approx((shape, scale), rel=5e-3)


def test_days_that_are_mostly_dry():
    def rain(draw):
        return ((draw.random(len(DAYS)) < 0.01) * 40 * draw.pareto(1 / 0.15, len(DAYS))).round(1)

    fits = [fit(rain(rng(seed)), DAYS, return_periods=[100], **YEARLY) for seed in range(20)]
    truth = 40 * (365.25**0.15 - 1)
    assert sum(holds(level(each.gev), truth) for each in fits) >= 18
    assert np.median([level(each.gev).estimate for each in fits]) == approx(truth, rel=0.2)


@pytest.mark.parametrize("marked", [False, True])
def test_a_hole_in_the_record_is_not_time_without_extremes(marked):
    values = rng().exponential(size=len(DAYS))
    seen = (np.datetime64("1988") > DAYS) | (np.datetime64("2013") <= DAYS)
    given = (np.where(seen, values, np.nan), DAYS) if marked else (values[seen], DAYS[seen])
    result = fit(*given, return_periods=[2], **YEARLY)
    assert result.settings.values_per_unit == approx(365.25, rel=0.01)
    assert holds(level(result.gpd), np.log(730.5))


@pytest.mark.parametrize(
    ("kept", "per_year"),
    [
        (np.is_busday(DAYS), 261),
        (np.isin(DAYS.astype("datetime64[M]").astype(int) % 12, [5, 6, 7]), 92),
        (rng().random(len(DAYS)) < 0.02, 7.3),
    ],
    ids=["working days", "summers", "rare events"],
)
def test_time_in_which_nothing_can_happen_is_observed(kept, per_year):
    result = fit(rng().exponential(size=kept.sum()), DAYS[kept], **YEARLY)
    assert result.settings.values_per_unit == approx(per_year, rel=0.06)


def test_peaks_with_a_known_rate_need_no_timestamps():
    peaks = real.column("evir/nidd.thresh", "dat")
    result = fit(peaks, values_per_unit=154 / 35, **YEARLY)
    assert [entry.period for entry in result.gpd.return_levels] == [2, 10, 100]
    assert result.gpd.worst_case.horizon == 1 and "far_extrapolation" not in codes(result)
    assert np.sum(peaks > level(result.gpd).estimate) == approx(35 / 2, abs=1)


def test_the_year_can_start_in_any_month():
    values, winter = rng().gumbel(size=len(DAYS)), np.isin(DAYS.astype(int) % 365, [0, 364])
    options = {"block_size": "year", "model": "gev", "method": "mle", "year_start": 10}
    result = fit(values + winter, DAYS, **options)
    years = (DAYS.astype("datetime64[M]") + 3).astype("datetime64[Y]")
    maxima = [(values + winter)[years == year].max() for year in np.unique(years)[:-1]]
    plain = fit(np.array(maxima), block_size=1, model="gev", method="mle")
    assert result.gev.location == plain.gev.location


def test_timeouts_are_a_cap_and_not_an_end():
    latencies = (np.minimum(rng(seed).lognormal(4, 1, 20_000), 1000) for seed in range(10))
    fits = [fit(each, return_periods=[10_000], tolerances=[5000]) for each in latencies]
    truth = np.exp(4 + stats.norm.isf(1e-4))
    assert np.median([level(each.gpd).estimate for each in fits]) == approx(truth, rel=0.25)
    for each in fits:
        assert holds(level(each.gpd), truth) and each.gpd.end_point == np.inf
        assert (each.verdict.tail, each.verdict.risk) == ("capped", "inconclusive")


def test_a_ceiling_makes_the_pile_real():
    result = fit(np.minimum(rng().lognormal(4, 1, 20_000), 1000), ceiling=1000, tolerances=[1000])
    assert result.gpd.return_levels[-1].expected_shortfall.ends == (1000, 1000, 1000)
    assert result.gpd.worst_case.bound == result.gpd.end_point == 1000
    assert result.verdict.tail != "capped" and result.verdict.risk == "low"


def test_claims_cut_at_policy_limits():
    claims = real.column("evir/danish", "dat")
    limits = rng().choice([10, 25, 50, 100], len(claims))
    paid, question = np.minimum(claims, limits), {"return_periods": [1000]}
    assert "piled_values" in codes(fit(paid, **question))
    whole, marked = fit(claims, **question), fit(paid, censored=claims > limits, **question)
    assert holds(level(marked.gpd), level(whole.gpd).estimate)
    assert level(marked.gpd).estimate > level(fit(paid, **question).gpd).estimate


def test_censored_values_give_the_kaplan_meier_quantiles():
    values, limits = rng().exponential(size=5000), rng(1).exponential(3, 5000)
    seen, chances = np.minimum(values, limits), np.array([0.5, 0.1, 0.02])
    curve = stats.ecdf(stats.CensoredData.right_censored(seen, values > limits)).sf
    found = quantiles(fit(seen, censored=values > limits), chances)
    assert curve.evaluate(found) == approx(chances, rel=0.03)


def test_low_flows_stop_at_their_floor():
    flows = rng().gamma(2, size=60)
    assert "beyond_zero" in codes(fit(flows, tail="lower"))
    held = fit(flows, tail="lower", floor=0)
    assert min(held.gpd.worst_case.bound, held.gev.return_levels[-1].level.lower) >= 0
    with pytest.raises(InputError, match="lies beyond 1"):
        fit(flows, floor=1)


def test_very_skewed_values_are_not_carried_on_as_a_power_law():
    trade = real.column("stevedata/eq_passengercars", "value")
    fits = [fit(rng(seed).choice(trade, 500), return_periods=[1000]) for seed in range(15)]
    ratio = np.median([level(each.gpd).estimate for each in fits]) / np.quantile(trade, 0.999)
    assert 1 / 3 < ratio < 3


def test_a_normal_tail_is_light_and_has_no_end():
    fits = [fit(abs(rng(seed).normal(size=200_000))) for seed in range(8)]
    assert all(each.gpd.end_point == np.inf for each in fits)
    assert [each.verdict.tail for each in fits].count("light") >= 7


@pytest.mark.parametrize("tolerances", [[500, 5], [5, 500]])
def test_every_tolerance_is_judged(tolerances):
    verdict = fit(rng().exponential(size=5000), tolerances=tolerances).verdict
    assert {one.value: one.risk for one in verdict.tolerances} == {5: "high", 500: "low"}
    assert verdict.risk == "high"


@pytest.mark.parametrize(
    ("tolerance", "outcome"), [(4, "fail"), (7.6, "inconclusive"), (14, "pass")]
)
def test_the_gate(tolerance, outcome):
    limit = {"tolerance": tolerance, "period": 1000}
    gate = fit(rng().exponential(size=2000), limit=limit).gate
    assert gate.outcome == outcome and (gate.values_needed is None) == (outcome != "inconclusive")
    assert holds(gate.probability, np.exp(-tolerance))


def test_the_values_that_a_gate_asks_for_usually_settle_it():
    limit, settled = {"tolerance": 7.8, "period": 1000}, []
    for seed in range(30):
        first = fit(rng(seed).exponential(size=1500), limit=limit).gate
        if first.values_needed and first.values_needed < 300_000:
            again = fit(rng(seed + 99).exponential(size=first.values_needed), limit=limit).gate
            settled.append(again.outcome != "inconclusive")
    assert len(settled) > 15 and np.mean(settled) >= 0.5


def test_a_gate_at_its_very_limit_rarely_passes():
    limit = {"tolerance": np.log(1000), "period": 1000}
    gates = [fit(rng(seed).exponential(size=2000), limit=limit).gate for seed in range(150)]
    assert np.mean([gate.outcome == "pass" for gate in gates]) <= 0.05


def test_a_tolerance_is_judged_as_a_limit_at_the_longest_period():
    counts, risks = rng().poisson(3, 5000).astype(float), {"pass": "low", "fail": "high"}
    for tolerance in range(5, 12):
        limit = {"tolerance": tolerance, "period": 100}
        result = fit(counts, tolerances=[tolerance], return_periods=[10, 100], limit=limit)
        assert result.verdict.tolerances[0].risk == risks.get(result.gate.outcome, "inconclusive")
        assert result.verdict.summary.count("The tolerance") == 1


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize(("period", "outcome"), [(10, "pass"), (100, "inconclusive")])
def test_a_gate_beyond_a_timeout_rests_on_how_often_it_is_reached(marked, period, outcome):
    waits = rng().exponential(size=5000)
    limit = {"tolerance": 50, "period": period}
    gate = fit(np.minimum(waits, 3), censored=waits > 3 if marked else None, limit=limit).gate
    assert (gate.outcome, gate.values_needed) == (outcome, None)
    assert gate.probability.upper >= np.mean(waits > 3)


def test_years_that_are_missing_from_a_yearly_record_were_not_observed():
    years = np.arange("1900", "1960", dtype="datetime64[Y]").astype("datetime64[D]")
    years = np.delete(years, [14, 15, 16, 17, 18, 30, 39, 40, 41, 42, 43, 44, 45])
    result = fit(rng().gumbel(size=len(years)), years, **YEARLY)
    assert result.settings.values_per_unit == approx(1, rel=0.01)


def test_the_zeros_of_dry_days_are_no_cut():
    rain = rng().exponential(size=2000) * (rng(1).random(2000) < 0.03)
    assert "piled_values" not in codes(fit(rain))


@pytest.mark.parametrize("step", [1, 1e-9], ids=["rounded", "exact"])
def test_the_chance_of_passing_a_heap_is_that_of_a_count(step):
    hours = np.round(rng().gamma(9, 4, 50_000) / step) * step
    hours = np.where(rng(1).random(len(hours)) < 0.6, np.round(hours, -1), hours)
    for asked in fit(hours, tolerances=[30, 40, 50, 60]).gpd.exceedance_probabilities:
        share = np.mean(hours > asked.value)
        error = np.sqrt(share * (1 - share) / len(hours))
        expected = share + error * np.array([0, -1.96, 1.96])
        assert asked.probability.ends == approx(expected, abs=error / 2)


def test_a_cap_that_many_values_reach():
    waits = rng().exponential(size=2000)
    assert holds(level(fit(np.minimum(waits, 0.9), return_periods=[20]).gpd), np.log(20))
    assert level(fit(np.minimum(waits, 0.2), ceiling=0.2).gpd).ends == (0.2, 0.2, 0.2)


def test_a_refusal_names_the_share_that_is_censored():
    waits = rng().exponential(size=2000)
    with pytest.raises(InputError, match=r"About 6\d% of the values"):
        fit(np.minimum(waits, 0.45), censored=waits > 0.45)


def test_options_that_weaken_a_fit_are_pointed_out():
    losses = rng().standard_t(4, 3000)
    assert "poor_fit" in codes(fit(losses, threshold={"quantile": 0.01}))
    assert "narrow_bootstrap" in codes(fit(losses, bootstrap=100))


def test_declustering_leaves_no_false_trace():
    losses, _ = real.SERIES["BMW losses (bursty)"]()
    assert "piled_values" not in codes(fit(losses, clustering="decluster"))
    assert fit(losses, clustering="decluster", model="gev") == fit(losses, model="gev")


def test_a_study_that_ends_with_many_still_running():
    for seed in range(5):
        lives, followed = rng(seed).exponential(size=3000), rng(seed + 9).uniform(0, 1, 3000)
        result = fit(np.minimum(lives, followed), censored=lives > followed, return_periods=[100])
        assert holds(level(result.gpd), np.log(100))


def test_the_interval_of_a_level_just_short_of_a_cap_reaches_past_it():
    waits = rng().exponential(size=10_000)
    cap = np.quantile(waits, 0.9905)
    found = level(fit(np.minimum(waits, cap), return_periods=[100]).gpd)
    assert found.estimate < cap < found.upper - 0.05
