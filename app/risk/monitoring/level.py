"""The level above which a single value is extreme."""

import sys
from typing import Any

import numpy as np

from app.risk.core import InputError
from app.risk.monitoring.reference import level_at
from app.risk.tails import TailOptions, fit_tail, predictive_level

LARGEST_FIT = 100_000
_FEWEST = 100
_GLITCHES = 3
_OPTIONS = TailOptions(model="gpd", return_periods=[])


def extreme_level(reference: Any, period: float, previous: float, discount: float) -> float:
    """What a new value exceeds less than once per `period`, the fit's uncertainty included."""
    n = reference["n"]
    # Clustered values are worth fewer independent ones, so the sample is thinned. Extremes come
    # in far shorter bursts than the ranks that the discount is for.
    worth = max(round(n / discount**0.25), min(n, _FEWEST))
    size = min(worth, LARGEST_FIT)
    sample = level_at(reference, 1 + np.arange(size) * (n / size))
    # A few values that were extreme must not raise the level, but many show that it was too low.
    n_extreme = np.count_nonzero(sample > previous)
    sample = sample[n_extreme if n_extreme <= _GLITCHES else 0 :]
    # The predictive level is right on average over laws. The margin covers those on which it errs
    # low, and grows with the extrapolation.
    margin = 1.5 + 2.5 * period / (period + worth)
    try:
        fit = fit_tail(sample, _OPTIONS, ordered=False, diagnostics=False)
        level = predictive_level(fit, margin * period)
    except InputError:
        largest, least = float(sample[0]), float(sample[-1])
        level = largest + (largest - least)
    return min(level, sys.float_info.max)
