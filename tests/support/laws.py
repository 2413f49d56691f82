"""Laws whose tails are known exactly, for the calibration studies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import integrate, optimize, signal, stats
from scipy.special import ndtr


@dataclass(frozen=True)
class Law:
    level: Callable
    """The value exceeded with a given probability; it takes arrays."""
    finite_mean: bool = True
    step: float = 0.0
    """The values are rounded to multiples of this."""
    sampler: Callable | None = None

    def draw(self, rng, n):
        return self.rounded(self.sampler(rng, n) if self.sampler else self.level(rng.random(n)))

    def rounded(self, values):
        return np.round(values / self.step) * self.step if self.step else values

    @cache  # noqa: B019 (the laws live as long as the process)
    def truth(self, period):
        """The level, the expected shortfall, and the chance of exceeding that level."""
        level = float(self.rounded(self.level(1 / period)))
        chance = 1 / period
        if self.step:
            edge = level + self.step / 2
            chance = np.exp(optimize.brentq(lambda x: self.level(np.exp(x)) - edge, -40, -1e-9))
        if not self.finite_mean:
            return level, np.inf, chance
        depths = np.linspace(0, 32, 257)
        levels = self.rounded(self.level(np.exp(-depths) / period))
        return level, integrate.simpson(levels * np.exp(-depths), x=depths), chance


def absolute(law):
    return Law(
        lambda p: law.isf(p / 2), sampler=lambda rng, n: np.abs(law.rvs(n, random_state=rng))
    )


def contaminated(share, factor):
    """A half-normal, of which a share is larger by a factor."""

    def level(p):
        def gap(x):
            return 2 * (1 - share) * ndtr(-x) + 2 * share * ndtr(-x / factor) - p

        return optimize.brentq(gap, 0, 40 * factor)

    def sampler(rng, n):
        return np.abs(rng.standard_normal(n)) * np.where(rng.random(n) < share, factor, 1)

    return Law(np.vectorize(level), sampler=sampler)


def of(law, **options):
    return Law(law.isf, sampler=lambda rng, n: law.rvs(n, random_state=rng), **options)


LAWS = {
    "GPD, shape -0.5": of(stats.genpareto(-0.5)),
    "Beta(2, 5)": of(stats.beta(2, 5)),
    "half-normal": absolute(stats.norm()),
    "exponential": of(stats.expon()),
    "chi-squared(1)": of(stats.chi2(1)),
    "lognormal": of(stats.lognorm(1)),
    "abs t(6)": absolute(stats.t(6)),
    "abs t(3)": absolute(stats.t(3)),
    "Pareto(2)": of(stats.pareto(2)),
    "Pareto(1)": of(stats.pareto(1), finite_mean=False),
    "half-normal, 3% 4x larger": contaminated(0.03, 4),
    "exponential, rounded to 0.5": of(stats.expon(), step=0.5),
    "lognormal, rounded to 1": of(stats.lognorm(1), step=1.0),
    "half-normal, 5% 2.5x larger": contaminated(0.05, 2.5),
    "inverse Gaussian": of(stats.invgauss(0.5)),
    "Burr(2, 2)": of(stats.burr12(2, 2)),
    "half-normal, 1% 5x larger": contaminated(0.01, 5),
    "uniform": of(stats.uniform()),
    "Weibull(0.5)": of(stats.weibull_min(0.5)),
    "Weibull(3)": of(stats.weibull_min(3)),
    "log loss of Beta(5, 1/2)": Law(lambda p: -np.log(stats.beta.ppf(p, 5, 0.5))),
    "lognormal, sigma 2": of(stats.lognorm(2)),
}


def autoregressive(rng, n, correlation):
    """Tail probabilities of a stationary Gaussian AR(1)."""
    shocks = rng.standard_normal(n) * np.sqrt(1 - correlation**2)
    shocks[0] = rng.standard_normal()
    return ndtr(signal.lfilter([1], [1, -correlation], shocks))


def max_autoregressive(rng, n, index):
    """Tail probabilities of X[t] = max((1 − θ) X[t − 1], θ Z[t]), whose extremal index is θ."""
    shocks = index / rng.standard_exponential(n)
    shocks[0] /= index
    decay = np.arange(n) * np.log(1 - index)
    return -np.expm1(-np.exp(-np.maximum.accumulate(np.log(shocks) - decay) - decay))


SERIES = {
    "AR(1), 0.5": lambda rng, n: autoregressive(rng, n, 0.5),
    "AR(1), 0.9": lambda rng, n: autoregressive(rng, n, 0.9),
    "max-AR, index 0.5": lambda rng, n: max_autoregressive(rng, n, 0.5),
    "max-AR, index 0.2": lambda rng, n: max_autoregressive(rng, n, 0.2),
    "each value 3 times": lambda rng, n: np.repeat(rng.random(n), 3)[:n],
}


def eqd_sample(rng):
    """Case 1 of Murphy, Tawn and Varty, whose true threshold is 1."""
    tail = 1 + stats.genpareto.rvs(0.1, scale=0.5, size=1000, random_state=rng)
    return np.concatenate([rng.uniform(0.5, 1, 200), tail])
