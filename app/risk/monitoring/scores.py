"""Four scores describe a window of errors: the logarithms of their harmonic mean, geometric mean
and root mean square, and of how far single errors stand above their neighbours.

Errors that all grow move the first three alike. A bias leaves few small errors and so moves the
first most, a bad day moves the third, and rare outliers move the last.
"""

import math
import sys
from typing import Any

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.monitoring.constants import BIASES, FACTORS, NEIGHBOURS, SMALL_ERROR

SCORES = 4
HARMONIC, GEOMETRIC, SQUARE, SPIKE = range(SCORES)
# Keeps the fourth power of a spike within a float32.
_LARGEST_SIZE = 1e6
_ENOUGH_FOR_SHIFTS = 10_000
# The unit of a baseline that never varied, against which any error is huge.
NO_SPREAD = sys.float_info.min

SCORER = np.dtype([("origin", "<f8"), ("unit", "<f8"), ("before", "<f8"), ("last", "<f8")])


def prepare(scorer: Any, baseline: Floats) -> None:
    """Sizes are measured from 0, unless the errors are signed or keep well clear of it."""
    # Halved, so that no difference can overflow.
    halves = baseline / 2
    low, typical = np.quantile(halves, [0.01, 0.5], method="lower")
    origin = 0.0 if 0 <= low <= typical / 4 else low
    unit = float((np.maximum(halves - origin, 0) / len(halves)).sum())
    scorer["origin"], scorer["unit"] = 2 * origin, min(2 * unit, sys.float_info.max) or NO_SPREAD
    scorer["before"] = scorer["last"] = 1.0


def shifts(scorer: Any, baseline: Floats) -> Floats:
    """How each of `FACTORS` and `BIASES` would move the scores of the baseline's own errors."""
    with np.errstate(over="ignore"):
        sizes = (baseline[-_ENOUGH_FOR_SHIFTS:] - scorer["origin"]) / scorer["unit"]
    sizes = sizes.clip(0, _LARGEST_SIZE)
    changed = [factor * sizes for factor in FACTORS]
    changed += [np.abs(np.concatenate([sizes + bias, sizes - bias])) for bias in BIASES]
    unchanged, *others = (_of_all(np.array([(0, 1, 1, 1)], SCORER), x) for x in (sizes, *changed))
    moved: Floats = np.array(others) - unchanged
    return moved


@kernel
def add(scorer: Any, value: float, sums: Floats) -> None:
    size = min(max((value - scorer.origin) / scorer.unit, 0.0), _LARGEST_SIZE) + SMALL_ERROR
    spike = scorer.last / (max(scorer.before, size) + SMALL_ERROR)
    scorer.before += (scorer.last - scorer.before) / NEIGHBOURS
    scorer.last = size
    sums[HARMONIC] += 1 / size
    sums[GEOMETRIC] += math.log(size)
    sums[SQUARE] += size**2
    sums[SPIKE] += spike**4


@kernel
def from_means(means: Floats) -> None:
    """Turn the means of what `add` sums into scores, in place."""
    means[HARMONIC] = -math.log(means[HARMONIC])
    means[SQUARE] = math.log(means[SQUARE]) / 2
    means[SPIKE] = math.log(means[SPIKE]) / 4


@kernel
def _of_all(scorers: Any, values: Floats) -> Floats:
    means = np.zeros(SCORES)
    for value in values:
        add(scorers[0], value, means)
    for score in range(SCORES):
        means[score] /= len(values)
    from_means(means)
    return means
