"""Fit the tail to half of the rows, and count how often the other half exceeds its levels.

A level for period T from m rows is uncertain as if it rested on m/T exceedances, so the count
among k other rows is negative binomial with size m/T and probability m/(m + k).
"""

import math

import numpy as np
from scipy.special import nbdtrik

from app.risk.assessment.cross_validation import CrossValidation
from app.risk.assessment.results import HeldOutCheck, HeldOutLevel
from app.risk.assessment.splits import Splitter
from app.risk.assessment.tail import return_levels
from app.risk.core import Bools, Estimate, Floats, Ints
from app.risk.tails import TailOptions

_PERIODS = (10, 30, 100, 300, 1000, 10_000, 100_000)


def check_held_out(
    errors: Floats, rows: Ints, validation: CrossValidation, options: TailOptions, inflation: float
) -> HeldOutCheck | None:
    """`errors` has one error for each of `rows`. None if half of them are too few to fit."""
    held = _second_half(rows, validation.splitter)
    fitted, tested = errors[~held], errors[held]
    periods = [period for period in _PERIODS if period <= len(tested)]
    levels = return_levels(fitted, options, periods, validation.largest_loss) if periods else None
    if levels is None:
        return None
    # Shared out, so that the ranges hold together.
    miss = (1 - options.confidence) / 2 / len(periods)
    checks, passed = [], True
    for period, level in zip(periods, levels, strict=True):
        size, share = len(fitted) / period / inflation, len(fitted) / len(errors)
        low, high = (math.ceil(inflation * nbdtrik(p, size, share)) for p in (miss, 1 - miss))
        observed = int(np.count_nonzero(tested > level.estimate))
        expected = Estimate.of(len(tested) / period, low, high)
        passed &= observed <= high
        checks.append(
            HeldOutLevel(period=period, level=level.estimate, expected=expected, observed=observed)
        )
    return HeldOutCheck(n_rows=len(tested), levels=checks, passed=passed)


def _second_half(rows: Ints, splitter: Splitter) -> Bools:
    """The later rows in time order, and otherwise a random half of the rows or groups."""
    if splitter.type == "time":
        return np.arange(len(rows)) >= len(rows) / 2
    order = np.random.default_rng(splitter.seed).permutation(splitter.n_units)
    return order[splitter.clusters[rows]] >= splitter.n_units / 2
