"""`method: "auto"`: average over thresholds, since no single one can be known to be right."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from app.risk.core import Bools, Floats, InputError, Ints, kernel
from app.risk.tails import gpd, likelihood
from app.risk.tails.model import Model, Parameters
from app.risk.tails.query import main_choice
from app.risk.tails.sample import Points, Sample, excesses_into

FEWEST_EXCEEDANCES = 10
# The reported shape is found to one part in this many.
_STEPS = 2**20


class Ladder(NamedTuple):
    """Candidate thresholds from the highest down, and the weight of the values above each."""

    thresholds: Floats
    counts: Floats


def ladder(sample: Sample, resolution: float) -> Ladder:
    """The edges of the sample's bins, which for rounded values lie midway between two steps."""
    counts = sample.ranks[sample.cuts - 1].round(6)
    return Ladder(sample.values[sample.cuts] + resolution / 2, counts)


class Averaging(NamedTuple):
    """Thresholds, the rate at which each is exceeded, and its share of the average."""

    thresholds: Floats
    rates: Floats
    shares: Floats


def average_thresholds(points: Points, rungs: Ladder, size: int) -> Averaging:
    """Favour about 3.2 n^0.6 exceedances, and move up from wherever the GPD misfits.

    Misfit at a threshold counts against all lower ones too. The constants were chosen on 24 laws
    for coverage first and then for the interval score.
    """
    effective = float(points.weights.sum())
    usable = np.flatnonzero((rungs.counts >= FEWEST_EXCEEDANCES) & _below_two(points, rungs))
    if not len(usable):
        raise InputError(
            "constant_tail",
            f"No threshold has {FEWEST_EXCEEDANCES} values beyond it that differ from each other. "
            "Send more values, or ones that are not rounded or capped.",
        )
    depths = np.log(rungs.counts[usable] * effective / size)
    favoured = 3.2 * effective**0.6
    wanted = np.linspace(
        math.log(FEWEST_EXCEEDANCES), math.log(min(effective / 2, 8 * favoured)), 12
    )
    nearest = np.unique(np.abs(depths[:, None] - wanted).argmin(axis=0))
    chosen = usable[nearest]
    misfit = np.maximum.accumulate(np.maximum(_misfits(*points, *rungs, chosen), 0.55))
    merit = -(((depths[nearest] - math.log(favoured)) / 1.2) ** 2) / 2 - 4 * misfit
    shares = np.exp(merit - merit.max())
    kept = shares > 0.004 * shares.sum()
    chosen, shares = chosen[kept], shares[kept]
    return Averaging(rungs.thresholds[chosen], rungs.counts[chosen] / size, shares / shares.sum())


def hedge_threshold(points: Points, rungs: Ladder, size: int) -> float | None:
    """The highest threshold with about five independent values beyond it."""
    enough = rungs.counts * points.weights.sum() / size >= 4.5
    return next(iter(rungs.thresholds[enough & _below_two(points, rungs)].tolist()), None)


def _below_two(points: Points, rungs: Ladder) -> Bools:
    """Which thresholds have values beyond them that differ."""
    return rungs.thresholds < float(points.values[np.argmax(points.values < points.values[0])])


@kernel
def _misfits(
    values: Floats, weights: Floats, edges: Floats, counts: Floats, chosen: Ints
) -> Floats:
    """The Anderson–Darling statistic of each chosen threshold's GPD, summed over the edges."""
    results, y = np.zeros(len(chosen)), np.empty(len(values))
    for column, rung in enumerate(chosen):
        count = excesses_into(y, values, edges[rung])
        fit = likelihood.maximise(y[:count], weights[:count], np.bool_(False), np.bool_(True))
        scale, before = fit[1] * (values[0] - edges[rung]), 0.0
        for higher in range(rung):
            observed = (counts[higher] + 1) / (counts[rung] + 2)
            gap = observed - gpd.survival(edges[higher] - edges[rung], scale, fit[2])
            results[column] += gap**2 / (observed * (1 - observed)) * (observed - before)
            before = observed
        results[column] *= weights[:count].sum()
    return results


def _smallest_block(points: Points) -> float:
    """A block has to reach past any value that many share, such as the 0 of "no loss"."""
    above = np.cumsum(points.weights) - points.weights
    shared = np.flatnonzero((points.weights > above / 2) & (above >= FEWEST_EXCEEDANCES - 1))
    return max(round(5 * points.weights.sum() / above[shared[0]]), 2) if len(shared) else 2


def average_block_sizes(points: Points, thresholds: Averaging) -> tuple[Floats, Floats]:
    """Block sizes whose maxima reach as deep as the thresholds do, and the share of each."""
    main = 1.5 / thresholds.rates[thresholds.shares.argmax()]
    # A GEV costs more to fit than a GPD, so neighbours are pooled into sizes 3 times apart.
    steps = np.round(np.log(1.5 / thresholds.rates / main) / math.log(3))
    sizes = np.maximum(np.round(main * 3**steps), _smallest_block(points))
    sizes, pooled = np.unique(sizes, return_inverse=True)
    return sizes, np.bincount(pooled, thresholds.shares).astype(float)


def sharpest_tail(model: Model, rungs: Ladder, size: int) -> Parameters:
    """The GPD at the threshold (12 √n exceedances) whose estimates err least on average.

    It guides the GEV too: both describe one tail, and exceedances measure it more precisely.
    """
    rate = min(12 / math.sqrt(model.body.size), 0.5)
    nearest = rungs.thresholds[np.abs(np.log(rungs.counts / (rate * size))).argmin()]
    return model.mode(min(float(nearest), main_choice(model.sketch.choices, model.sketch.shares)))


def central_parameters(model: Model, pilot: Parameters | None) -> Parameters:
    """The one tail to report, at the main threshold or block size.

    A low threshold has too much bias for an honest interval, and yet the least error. So the
    pilot's levels are taken, as far as they stay within the middle 40% of the posterior's. The
    tail runs through those well inside the data and at ten times their length.
    """
    points, origin, rate = model.fitted_to(main_choice(model.sketch.choices, model.sketch.shares))

    def central(height: float) -> float:
        probability = -math.expm1(-height) if model.maxima else height
        levels = np.sort(model.posterior.thinned.levels(probability))
        low, median, high = levels[[int(share * len(levels)) for share in (0.3, 0.5, 0.7)]]
        if pilot is None:
            return float(median)
        own = pilot.origin + gpd.level(height / pilot.rate, pilot.scale, pilot.shape)
        return float(min(max(own, low), high))

    origin = central(rate) if model.maxima else origin
    far = 0.1 / max(points.weights.sum(), 1)
    near = far ** (1 / 3)
    near_level, far_level = central(near * rate) - origin, central(far * rate) - origin
    least, largest = points.values[-1] - origin, points.values[0] - origin
    if not 0 < near_level < far_level < math.inf:
        return model.mode(main_choice(model.sketch.choices, model.sketch.shares))

    def reaches(step: int) -> bool:
        shape = step / _STEPS - 1
        scale = near_level / gpd.level(near, 1.0, shape)
        # Every value must lie between the ends of the distribution.
        if shape * (largest if shape < 0 else least) <= -0.999 * scale:
            return shape > 0
        return gpd.level(far, scale, shape) >= far_level

    shape = bisect_left(range(20 * _STEPS), True, key=reaches) / _STEPS - 1
    return Parameters(origin, near_level / gpd.level(near, 1.0, shape), shape, rate)
