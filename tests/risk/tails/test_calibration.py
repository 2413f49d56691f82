"""Quick, seeded slices of the studies in benchmarks/, with room for their sampling error."""

import numpy as np

from app.risk.tails import Sample, choose_threshold, gpd
from app.risk.tails.fit import fit_tail
from app.risk.tails.options import TailOptions
from tests.support.coverage import QUANTITIES, clustered, independent, log_errors, sample_rng, study
from tests.support.laws import LAWS, eqd_sample


def assert_calibrated(cases, samples, most):
    results = study(cases, samples)["all"]
    for quantity in QUANTITIES:
        sides = np.array(results[quantity])
        assert 0.93 <= np.mean(sides == 0) <= most, quantity
        assert np.mean(sides == 1) <= 0.05, quantity


def test_intervals_cover_on_independent_values():
    assert_calibrated(independent(sizes=(200, 5000)), 9, most=0.985)


def test_intervals_cover_on_clustered_series():
    assert_calibrated(clustered(sizes=(2000,)), 8, most=0.995)


def test_levels_err_less_than_a_plain_fit_above_the_95_percent_quantile():
    def plain(values, periods):
        threshold = np.quantile(values, 0.95)
        excesses = values[values > threshold] - threshold
        scale, shape, _ = gpd.fit_mle(excesses)
        chances = len(values) / len(excesses) / np.array(periods)
        return [[threshold + gpd.level(chance, scale, shape)] * 3 for chance in chances]

    errors = [log_errors(plain, law, 500, 12, case) for case, law in enumerate(LAWS.values())]
    rmse = np.sqrt(np.mean(np.array([each[:, :, 1, 0] ** 2 for each in errors]), axis=1))
    assert np.exp(np.log(rmse[:, 2] / rmse[:, 0]).mean()) > 1.3


def test_eqd_finds_where_the_gpd_starts():
    samples = (eqd_sample(np.random.default_rng(seed)) for seed in range(12))
    assert (
        np.median([abs(choose_threshold(Sample.of(each), "eqd", 0)[0] - 1) for each in samples])
        < 0.03
    )


def test_repeats_of_bounded_errors_do_not_lift_the_intervals():
    """Uniform noise, blurred a little by each refit, so that levels lie just around 1."""
    ids, options = np.repeat(np.arange(2000), 20), TailOptions(return_periods=[2000])
    lower_ends = []
    for rng in map(sample_rng, range(12)):
        errors = np.abs(rng.uniform(-1, 1, 2000)[ids] + 0.003 * rng.standard_normal(len(ids)))
        fit = fit_tail(errors, options, row_ids=ids, diagnostics=False)
        lower_ends += [model.return_levels[0].level.lower for model in (fit.gpd, fit.gev)]
        assert fit.gpd.end_point >= errors.max()
    assert np.mean(np.array(lower_ends) <= 1.0018) > 0.85


def test_intervals_allow_for_a_rare_source_of_large_values():
    name = "half-normal, 1% 5x larger"
    results = study({name: independent(sizes=(500,))[name]}, 150)[name]
    assert np.mean(np.array(results["GPD level"]) == 0) >= 0.85


def test_intervals_cover_next_to_a_sharp_end():
    results = study({"uniform": independent(sizes=(5000,))["uniform"]}, 100)["uniform"]
    assert np.mean(np.array(results["GPD level"]) == 0) >= 0.88
