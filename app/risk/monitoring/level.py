"""The level above which a single value is extreme."""

import sys
from typing import Any

import numpy as np

from app.risk.core import InputError
from app.risk.monitoring.constants import (
    FEW_EXTREMES,
    LARGEST_FIT,
    LEAST_MARGIN,
    MOST_MARGIN,
    SMALLEST_FIT,
    THINNING,
)
from app.risk.monitoring.glitches import glitch_level
from app.risk.monitoring.reference import level_at
from app.risk.tails import TailOptions, fit_tail, predictive_level

_OPTIONS = TailOptions(model="gpd", return_periods=[])


def extreme_level(reference: Any, period: float, previous: float, discount: float) -> float:
    """What a new value exceeds less than once per `period`, the fit's uncertainty included."""
    n = reference["n"]
    worth = max(round(n / discount**THINNING), min(n, SMALLEST_FIT))
    size = min(worth, LARGEST_FIT)
    sample = level_at(reference, 1 + np.arange(size) * (n / size))
    n_extreme = np.count_nonzero(sample > previous)
    sample = sample[n_extreme if n_extreme <= FEW_EXTREMES else 0 :]
    sample = sample[sample <= glitch_level(sample)]
    margin = LEAST_MARGIN + (MOST_MARGIN - LEAST_MARGIN) * period / (period + worth)
    try:
        fit = fit_tail(sample, _OPTIONS, ordered=False, diagnostics=False)
        level = predictive_level(fit, margin * period)
    except InputError:
        largest, low = float(sample[0]), float(sample[len(sample) * 9 // 10])
        level = largest + (largest - low)
    return min(level, sys.float_info.max)
