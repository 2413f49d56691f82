"""Simulated streams of errors: each is a function of a Generator and a length."""

import numba
import numpy as np
from scipy.signal import lfilter

INDEPENDENT = {
    "t₅": lambda rng, n: np.abs(rng.standard_t(5, n)),
    "half-normal": lambda rng, n: np.abs(rng.normal(size=n)),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "Pareto 2": lambda rng, n: rng.pareto(2, n),
    "uniform": lambda rng, n: rng.random(n),
    "3% are 4x larger": lambda rng, n: np.abs(rng.normal(size=n)) * some(rng, n, 0.03, 4),
}

TIED = {
    "half-normal, whole numbers": lambda rng, n: np.abs(rng.normal(size=n)).round(),
    "t₅, one decimal": lambda rng, n: np.abs(rng.standard_t(5, n)).round(1),
    "Poisson 2": lambda rng, n: rng.poisson(2, n).astype(float),
    "95% zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.05),
    "0 or 1": lambda rng, n: (rng.random(n) < 0.1).astype(float),
}


def some(rng, n, share, factor):
    return np.where(rng.random(n) < share, factor, 1.0)


def _autoregression(rng, n, memory):
    noise = rng.normal(size=n + 1000) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise)[1000:]


@numba.njit
def _garch(noise, alpha, beta):
    variance = 1.0
    for index in range(len(noise)):
        noise[index] *= np.sqrt(variance)
        variance = 1 - alpha - beta + alpha * noise[index] ** 2 + beta * variance
    return np.abs(noise[1000:])


def garch(alpha, beta):
    return lambda rng, n: _garch(rng.normal(size=n + 1000), alpha, beta)


def autoregressive(memory):
    return lambda rng, n: np.abs(_autoregression(rng, n, memory))


def _spells(rng, n):
    lengths = rng.geometric([1 / 200, 1 / 20], (n // 100 + 10, 2)).ravel()
    return np.abs(rng.normal(size=n)) * np.repeat(np.resize([1, 3], len(lengths)), lengths)[:n]


CLUSTERED = {
    **{f"AR(1), {memory}": autoregressive(memory) for memory in (0.3, 0.5, 0.8, 0.95)},
    "ARCH, 0.5": garch(0.5, 0.0),
    "GARCH, 0.1 and 0.85": garch(0.1, 0.85),
    "GARCH, 0.05 and 0.9": garch(0.05, 0.9),
    "GARCH, 0.09 and 0.9": garch(0.09, 0.9),
    "stochastic volatility": lambda rng, n: (
        np.abs(rng.normal(size=n)) * np.exp(0.5 * _autoregression(rng, n, 0.95))
    ),
    "each value 10 times": lambda rng, n: np.abs(rng.standard_t(5, n // 10 + 1)).repeat(10)[:n],
    "rough spells": _spells,
    "a cycle of 1,440": lambda rng, n: (
        np.abs(rng.normal(size=n))
        * (1 + 0.3 * np.sin(2 * np.pi * (np.arange(n) / 1440 + rng.random())))
    ),
}
