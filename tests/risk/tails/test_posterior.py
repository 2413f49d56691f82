"""The default model's posterior, against plain importance sampling from its stated prior."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import digamma, exprel, polygamma

from app.risk.tails import Sample, posterior
from app.risk.tails.constants import PRIOR


def prior_draws(depths, rng, count):
    """log θ between the depths, for a tail that is not cut off."""
    middles, rises = (depths[1:] + depths[:-1]) / 2, np.diff(depths)
    is_rough = rng.random((count, 1)) < 0.5
    share = np.where(is_rough, 1, PRIOR.roughness ** rng.choice([-1.0, -2.0], (count, 1)))
    shapes = rng.choice(np.linspace(-1, 1, 11), (count, 1))
    centre = np.where(is_rough, PRIOR.slope * np.log(middles), -np.log(exprel(-shapes * middles)))
    level, slope = rng.standard_normal((2, count, 1))
    correlation = np.exp(-abs(middles - middles[:, None]) / PRIOR.drift_length)
    drift = rng.multivariate_normal(0 * middles, correlation, count) * np.sqrt(middles)
    bend = PRIOR.slope_sd * slope * np.log(middles) + PRIOR.drift_sd * drift
    heaps = rng.standard_normal(drift.shape) * PRIOR.heap_sd / np.sqrt(rises)
    return centre + PRIOR.level_sd * level + np.sqrt(share) * bend + share * heaps


@pytest.mark.parametrize("law", [stats.expon(), stats.lognorm(1), stats.halfnorm()])
def test_the_sequential_update_matches_the_exact_posterior(law):
    knots = posterior.knots_of(Sample.of(law.rvs(60, random_state=3)).body())
    depths, top = knots.depths, len(knots.log_excesses) - 1
    log_thetas = prior_draws(depths, np.random.default_rng(0), 150_000)
    stretches = np.diff(np.log(depths))
    shapes = np.diff(depths)[:top] ** 2 / np.diff(knots.variances)
    scales = np.exp(log_thetas[:, :top]) * stretches[:top] / shapes
    logs = stats.gamma.logpdf(np.diff(knots.log_excesses), shapes, scale=scales).sum(axis=1)
    further = knots.log_excesses[-1] + np.exp(log_thetas[:, top : top + 4]) @ stretches[top:][:4]

    plain = PRIOR._replace(end_odds=1e-12, source_rate=1e-12, heaviest_shape=1e12)
    # With the depths of the data as good as known, the rise beyond them is that of θ alone.
    levels = posterior.draw_levels(
        knots._replace(first_drawn=top, variances=knots.variances - knots.variances[top]),
        depths[[top + 4]],
        plain,
        posterior.noise(posterior.DRAWS),
    )
    weights = np.exp(logs - logs.max())
    for share, slack in ((0.025, 0.012), (0.5, 0.04), (0.975, 0.012)):
        below = weights[further < np.quantile(levels, share)].sum() / weights.sum()
        assert below == pytest.approx(share, abs=slack)


@pytest.mark.parametrize("x", [0.6, 1.0, 7.5, 4000.0])
def test_the_quick_special_functions(x):
    assert posterior._digamma(x) == pytest.approx(digamma(x), abs=1e-3)
    assert posterior._trigamma(x) == pytest.approx(polygamma(1, x), rel=1e-3)
