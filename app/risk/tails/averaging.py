"""`method: "auto"`: average over thresholds, since no single one can be known to be right."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from app.risk.tails import gpd, likelihood
from app.risk.tails.cloud import excess_survivals
from app.risk.tails.model import Model, Parameters
from app.risk.tails.query import main_choice
from app.risk.tails.sample import Points, Sample
from app.risk.types import Floats, InputError

FEWEST_EXCEEDANCES = 10


class Ladder(NamedTuple):
    """Candidate thresholds from the highest down, and the weight of the values above each."""

    thresholds: Floats
    counts: Floats


def ladder(sample: Sample, resolution: float) -> Ladder:
    """The edges of the sample's bins, which for rounded values lie midway between two steps."""
    return Ladder(sample.values[sample.cuts] + resolution / 2, sample.ranks[sample.cuts - 1])


def average_thresholds(points: Points, rungs: Ladder, size: int) -> tuple[Floats, Floats]:
    """The thresholds to average over, and the share of each."""
    worth = float(points.weights.sum()) / size
    usable = np.flatnonzero(
        (rungs.counts >= FEWEST_EXCEEDANCES) & (rungs.thresholds < points.values[1])
    )
    usable = usable[[np.ptp(points.above(u).values) > 0 for u in rungs.thresholds[usable]]]
    if not len(usable):
        raise InputError(
            "constant_tail",
            f"No threshold has {FEWEST_EXCEEDANCES} values beyond it that differ from each other. "
            "Send more values, or ones that are not rounded or capped.",
        )
    counts = rungs.counts[usable]
    scale = (size * worth) ** (2 / 3) / worth
    wanted = np.geomspace(max(0.12 * scale, 15), min(2.2 * scale, 0.4 * size), 8)
    chosen = usable[np.unique(np.abs(np.log(counts[:, None] / wanted)).argmin(axis=0))]
    misfit = np.array([_misfit(points, rungs, index) for index in chosen])
    excess = np.maximum.accumulate(np.maximum(misfit - 0.6, 0))
    shares = np.sqrt(rungs.counts[chosen]) * np.exp(-4 * (excess - excess[0]))
    kept = shares > 0.005 * shares.sum()
    return rungs.thresholds[chosen][kept], shares[kept] / shares[kept].sum()


def _misfit(points: Points, rungs: Ladder, index: int) -> float:
    threshold = rungs.thresholds[index]
    above = points.above(threshold)
    y, unit = above.standardised(threshold)
    _, scale, shape, _ = likelihood.maximise(y, above.weights, False, True)
    ones = np.ones(index)
    fitted = excess_survivals(
        (rungs.thresholds[:index] - threshold) / unit, scale * ones, shape * ones
    )
    observed = (rungs.counts[:index] + 1) / (rungs.counts[index] + 2)
    widths = np.diff(observed, prepend=0.0)
    return float(
        above.weights.sum()
        * np.sum((observed - fitted) ** 2 / (observed * (1 - observed)) * widths)
    )


def central_parameters(model: Model) -> Parameters:
    """The one tail, at the main threshold or block size, that follows the posterior's medians.

    It has the median level both well inside the data and at ten times their length.
    """
    points, origin, rate = model.fitted_to(main_choice(model.sketch.choices, model.sketch.shares))

    def median(height: float) -> float:
        levels = model.posterior.formula(height)
        return float(np.partition(levels, len(levels) // 2)[len(levels) // 2])

    origin = median(rate) if model.maxima else origin
    far = 0.1 / max(points.weights.sum(), 1)
    near = far ** (1 / 3)
    near_level, far_level = median(near * rate) - origin, median(far * rate) - origin

    def reaches(shape: float) -> bool:
        scale = near_level / gpd.level(near, 1.0, shape)
        holds_all = shape * (points.values[0] - origin) > -scale
        return bool(holds_all and gpd.level(far, scale, shape) >= far_level)

    shape = (
        bisect_left(range(-(10**6), 10**7), True, key=lambda step: reaches(step / 1e6)) / 1e6 - 1
    )
    return Parameters(origin, near_level / gpd.level(near, 1.0, shape), shape, rate)


def block_sizes(size: float) -> tuple[Floats, Floats]:
    """The block sizes to average over, and the share of each."""
    return np.array([max(round(math.sqrt(size)), 2.0)]), np.ones(1)
