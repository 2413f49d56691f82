"""Samples whose truth is known, and how answers to them are scored.

A large real column is a population: values drawn from it have its own quantiles as their truth.
Errors are in log(level − median), at periods n and 5 n, and never past half the column.
"""

from typing import NamedTuple

import numpy as np

from tests.support import real


class Case(NamedTuple):
    name: str
    samples: list
    periods: list
    truths: np.ndarray
    median: float

    def errors(self, levels):
        """`levels` is indexed by sample, period and (estimate, lower, upper)."""
        ratios = (np.asarray(levels) - self.median) / (self.truths - self.median)[:, None]
        return np.log(ratios.clip(1e-2, 1e30))


def column_cases(columns, count, sizes=(200, 500, 3000)):
    for index, (source, name) in enumerate(columns):
        population = real.column(source, name)
        for n in sizes:
            rng, periods = np.random.default_rng([index, n]), [n, min(5 * n, len(population) // 2)]
            truths = np.quantile(population, 1 - 1 / np.array(periods), method="inverted_cdf")
            samples = [rng.choice(population, n) for _ in range(count)]
            yield Case(f"{source} {name}", samples, periods, truths, np.median(population))


def law_cases(laws, count, sizes=(200, 500, 5000, 50_000)):
    for index, (name, law) in enumerate(laws.items()):
        for n in sizes:
            rng, periods = np.random.default_rng([index, n]), [n, 10 * n]
            truths = np.array([law.truth(period)[0] for period in periods])
            samples = [law.draw(rng, n) for _ in range(count)]
            yield Case(name, samples, periods, truths, float(law.level(0.5)))


class Scores(NamedTuple):
    """Each is indexed by case and period. The first three are logarithms."""

    rmse: np.ndarray
    interval_score: np.ndarray
    width: np.ndarray
    below: np.ndarray
    above: np.ndarray

    @classmethod
    def of(cls, errors):
        """Gneiting and Raftery's interval score is the width, plus 2/0.05 times any miss."""
        estimate, lower, upper = np.moveaxis(errors, -1, 0)
        misses = np.maximum(lower, 0) + np.maximum(-upper, 0)
        fitted = np.count_nonzero(~np.isnan(estimate), axis=1)
        return cls(
            np.log(np.sqrt(np.nanmean(estimate**2, axis=1)) + 1e-3),
            np.log(np.nanmean(upper - lower + 40 * misses, axis=1) + 1e-3),
            np.log(np.nanmean(upper - lower, axis=1) + 1e-3),
            np.sum(lower > 1e-9, axis=1) / fitted,
            np.sum(upper < -1e-9, axis=1) / fitted,
        )

    @property
    def coverage(self):
        return 1 - self.below - self.above
