"""GARCH series whose next VaR and shortfall are known."""

import numpy as np
from scipy import stats

from app.risk.forecasting.forecaster import ForecastOptions, forecast

ALPHAS = [0.05, 0.01, 0.001]


BURN_IN = 500


# The weights of a loss, a gain and the last variance, and the innovations' law.
PROCESSES = {
    "GARCH, normal": (0.1, 0.1, 0.85, stats.norm()),
    "GARCH, t₅": (0.1, 0.1, 0.85, stats.t(5)),
    "Persistent GARCH, t₄": (0.06, 0.06, 0.935, stats.t(4)),
    "GJR, t₇": (0.16, 0.02, 0.88, stats.t(7)),
    "Short memory, skewed": (0.25, 0.25, 0.4, stats.nct(8, 1)),
    "No GARCH, t₅": (0, 0, 0, stats.t(5)),
}


def simulate(process, n, runs, rng):
    """AR(1) losses, a row per run, with the true mean and SD of each run's next loss."""
    up, down, beta, law = process
    losses = (law.rvs((BURN_IN + n, runs), random_state=rng) - law.mean()) / law.std()
    mean, variance = np.zeros(runs), np.ones(runs)
    for step, innovations in enumerate(losses):
        shock = innovations * np.sqrt(variance)
        losses[step] = mean + shock
        mean = 0.05 * losses[step]
        variance = 0.05 + np.where(shock > 0, up, down) * shock**2 + beta * variance
    return losses[BURN_IN:].T.copy(), mean, np.sqrt(variance)


def coverage(process, n, runs, seed=0):
    """Percentages by measure (VaR, shortfall), α and outcome (covered, truth above)."""
    law = process[-1]
    quantiles = law.isf(ALPHAS)
    beyond = [law.expect(lb=quantile, conditional=True) for quantile in quantiles]
    standard = (np.array([quantiles, beyond]) - law.mean()) / law.std()
    outcomes, options = [], ForecastOptions(alphas=ALPHAS)
    for losses, mean, sd in zip(
        *simulate(process, n, runs, np.random.default_rng(seed)), strict=True
    ):
        steps = forecast(losses, options).next
        found = [[step.var for step in steps], [step.expected_shortfall for step in steps]]
        lower, upper = np.array([[(e.lower, e.upper) for e in row] for row in found]).transpose(
            2, 0, 1
        )
        truth = mean + sd * standard
        outcomes.append(np.stack([(lower <= truth) & (truth <= upper), truth > upper], axis=-1))
    return 100 * np.mean(outcomes, axis=0)
