"""GARCH series whose next VaR and shortfall are known."""

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline

from app.risk.forecasting import ForecastOptions, forecast

ALPHAS = [0.05, 0.01, 0.001]
BURN_IN, LAG = 500, 0.05
CORRELATIONS = np.array([[1, 0.3, 0.6], [0.3, 1, 0.1], [0.6, 0.1, 1]])

# The weights of a loss, a gain and the last variance, and the innovations' law.
PROCESSES = {
    "GARCH, normal": (0.1, 0.1, 0.85, stats.norm()),
    "GARCH, t₅": (0.1, 0.1, 0.85, stats.t(5)),
    "Persistent GARCH, t₄": (0.06, 0.06, 0.935, stats.t(4)),
    "GJR, t₇": (0.16, 0.02, 0.88, stats.t(7)),
    "Short memory, skewed": (0.25, 0.25, 0.4, stats.nct(8, 1)),
    "No GARCH, t₅": (0, 0, 0, stats.t(5)),
}


def _walk(process, innovations, variance):
    """Turn each row of innovations into that step's losses. Returns the next mean and SD."""
    up, down, beta, _ = process
    mean = 0.0
    for losses in innovations:
        shock = losses * np.sqrt(variance)
        losses[:] = mean + shock
        mean = LAG * losses
        variance = 0.05 + np.where(shock > 0, up, down) * shock**2 + beta * variance
    return mean, np.sqrt(variance)


def _innovations(process, shape, rng):
    law = process[-1]
    return (law.rvs(shape, random_state=rng) - law.mean()) / law.std()


def simulate(process, n, runs, rng):
    """AR(1) losses, a row per run, with the true mean and SD of each run's next loss."""
    losses = _innovations(process, (BURN_IN + n, runs), rng)
    mean, sd = _walk(process, losses, np.ones(runs))
    return losses[BURN_IN:].T.copy(), mean, sd


def garch_losses(n, seed=0, process="GJR, t₇"):
    return simulate(PROCESSES[process], n, 1, np.random.default_rng(seed))[0][0]


def run(values, times=None, **options):
    return forecast(np.asarray(values, float), ForecastOptions(**options), times)


def correlated_losses(n, runs, rng):
    """Three GARCH holdings with jointly t₇ innovations: by run, their losses and their next SDs."""
    shape = (BURN_IN + n, runs)
    losses = stats.multivariate_t(shape=CORRELATIONS * 5 / 7, df=7).rvs(np.prod(shape), rng)
    losses = losses.reshape(*shape, 3)
    _, sds = _walk(PROCESSES["GJR, t₇"], losses, np.ones((runs, 3)))
    return losses[BURN_IN:].transpose(1, 2, 0).copy(), sds


def true_shares(exposures):
    """In an elliptical law, Euler's shares are those of the variance. The mean is left out."""
    parts = exposures * (exposures @ CORRELATIONS)
    return parts / parts.sum(axis=-1, keepdims=True)


def true_measures(process, means, sds, alphas, horizon, paths):
    """By run, measure (VaR, shortfall) and α: exact for one step, else from plain Monte Carlo."""
    if horizon == 1:
        law = process[-1]
        quantiles = law.isf(alphas)
        beyond = [law.expect(lb=quantile, conditional=True) for quantile in quantiles]
        standard = (np.array([quantiles, beyond]) - law.mean()) / law.std()
        return means[:, None, None] + sds[:, None, None] * standard
    innovations = _innovations(process, (horizon, paths), np.random.default_rng(0))
    knots, table = np.geomspace(sds.min() * 0.99, sds.max() * 1.01, 6), []
    for sd in knots:
        _walk(process, losses := innovations.copy(), sd**2)
        totals = np.sort(losses.sum(axis=0))
        tails = [totals[-round(alpha * paths) :] for alpha in alphas]
        table.append([[tail[0] for tail in tails], [tail.mean() for tail in tails]])
    drift = means * sum(LAG**step for step in range(horizon))
    return drift[:, None, None] + np.exp(CubicSpline(np.log(knots), np.log(table))(np.log(sds)))


def coverage(process, n, runs, seed=0, alphas=ALPHAS, horizon=1, paths=200_000):
    """Percentages by measure (VaR, shortfall), α and outcome (covered, truth above)."""
    series, means, sds = simulate(process, n, runs, np.random.default_rng(seed))
    options, ends = ForecastOptions(alphas=alphas, horizon=horizon), []
    for losses in series:
        steps = forecast(losses, options).next
        ends.append([[s.var.ends for s in steps], [s.expected_shortfall.ends for s in steps]])
    _, lower, upper = np.moveaxis(ends, -1, 0)
    truth = true_measures(process, means, sds, alphas, horizon, paths)
    return 100 * np.stack([(lower <= truth) & (truth <= upper), truth > upper], axis=-1).mean(
        axis=0
    )
