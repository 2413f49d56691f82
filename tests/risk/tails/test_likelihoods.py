"""The formulas and the maximum-likelihood fits, against SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from app.risk.core import InputError
from app.risk.tails import gpd, likelihood, mle
from app.risk.tails.parameters import Parameters
from app.risk.tails.sample import Points, Sample

seeds = st.integers(0, 2**32 - 1)
shapes = st.floats(-0.9, 2)


def points(values):
    return Points(np.sort(values)[::-1].copy(), np.ones(len(values)))


@pytest.mark.parametrize("shape", [-1, -0.3, 0, 1e-300, -1e-12, 1e-9, 0.4])
def test_formulas_hold_through_a_shape_of_zero(shape):
    law = stats.genpareto(shape if abs(shape) > 1e-8 else 0, scale=2)
    level = gpd.level(0.01, 2.0, float(shape))
    assert level == approx(law.isf(0.01))
    assert Parameters(0, 2.0, shape, 1).height(level) == approx(0.01)
    assert gpd.shortfall(0.01, 2.0, float(shape)) == approx(law.expect(lb=level, conditional=True))


@np.errstate(divide="ignore")
def test_unbounded_and_impossible_values():
    assert gpd.shortfall(0.01, 1.0, 1.0) == np.inf
    assert Parameters(0, 1.0, -0.5, 1).height(3.0) == 0


@given(seeds, shapes, st.sampled_from([10, 15, 30, 100, 1000]))
def test_the_gpd_is_as_likely_as_scipys(seed, shape, count):
    excesses = stats.genpareto.rvs(shape, size=count, random_state=seed)
    scale, found, height = gpd.fit_mle(excesses)
    assert height == approx(stats.genpareto.logpdf(excesses, found, 0, scale).sum())
    theirs = stats.genpareto.fit(excesses, floc=0)
    assert theirs[0] < -1 or height >= stats.genpareto.logpdf(excesses, *theirs).sum() - 1e-6


@settings(max_examples=25)
@given(seeds, st.floats(-0.8, 1.2), st.sampled_from([15, 40, 200]))
def test_the_gev_is_as_likely_as_scipys(seed, shape, count):
    maxima = stats.genextreme.rvs(-shape, size=count, random_state=seed)
    location, scale, found, _ = best = mle.fit_gev(points(maxima), 1)
    height = mle.log_likelihood(points(maxima), best, maxima=True)
    if found > -1:
        assert height == approx(stats.genextreme.logpdf(maxima, -found, location, scale).sum())
    theirs = stats.genextreme.fit(maxima)
    assert (
        not -1 <= -theirs[0] < 3 or height >= stats.genextreme.logpdf(maxima, *theirs).sum() - 1e-6
    )


def test_no_peak_of_the_gpds_likelihood_is_missed():
    rng = np.random.default_rng(0)
    grid = np.expm1(np.linspace(-12, 25, 600))[:, None]
    for _ in range(1000):
        y = gpd_excesses(rng, rng.uniform(-1.2, 2), rng.choice([10, 12, 20, 45]))
        shape = np.log1p(grid * y).mean(axis=1)
        heights = -len(y) * (np.log(shape / grid[:, 0]) + shape + 1)
        best = heights[shape >= -1].max(initial=0)
        assert gpd.fit_mle(y)[2] >= best - 1e-6
        assert likelihood.maximise(y, np.ones(len(y)), False)[3] >= best - 1e-6


def gpd_excesses(rng, shape, count):
    excesses = np.expm1(shape * rng.exponential(size=count)) / shape
    return np.sort(excesses / excesses.max())[::-1].copy()


def test_weights_count_as_repeats():
    y = gpd_excesses(np.random.default_rng(1), 0.3, 60)
    repeats = np.random.default_rng(2).integers(1, 4, 60)
    weighted = mle.maximise(Points(y, repeats.astype(float)), 0.0, False)[1:]
    assert weighted == approx(gpd.fit_mle(np.repeat(y, repeats))[:2], rel=1e-4)


def test_a_condensed_sample_is_small_and_has_the_same_fit():
    excesses = stats.genpareto.rvs(0.4, size=200_000, random_state=3)
    points = Sample.of(excesses).condensed()
    assert len(points.values) < 150 and points.values[0] == excesses.max()
    assert mle.maximise(points, 0.0, False)[1:] == approx(gpd.fit_mle(excesses)[:2], rel=1e-4)


def test_maxima_tied_at_their_least_have_no_fit():
    with pytest.raises(InputError, match="no maximum"):
        mle.fit_gev(points([0.0] * 30 + [1, 2, 5]), 1)
