"""Evidence for and against a fit, as plot data of bounded size.

Thresholds and values have the caller's sign.
"""

import math

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.tails import likelihood
from app.risk.tails.answers import parameters_of
from app.risk.tails.dependence import FEWEST_EXCEEDANCES
from app.risk.tails.evidence import Evidence
from app.risk.tails.goodness import goodness_of_fit
from app.risk.tails.parameters import Parameters
from app.risk.tails.results import (
    GevFit,
    GpdFit,
    ProbabilityPlot,
    TailDiagnostics,
    TailSettings,
    ThresholdScan,
)
from app.risk.tails.sample import Sample

_SPACED, _SCANNED = np.linspace(0, 1, 16), 14


def diagnose(
    evidence: Evidence,
    settings: TailSettings,
    gpd: GpdFit | None,
    gev: GevFit | None,
    maxima: Sample | None,
) -> TailDiagnostics:
    """`maxima` are those that the GEV was fitted to, if it was."""
    excess, block = parameters_of(gpd, settings), parameters_of(gev, settings)
    sample, is_mle = evidence.smooth, settings.method == "mle"
    # The scan and the test take every value as exact.
    exact = None if evidence.is_censored else excess
    return TailDiagnostics(
        thresholds=exact and _threshold_scan(evidence, settings.sign),
        gpd_plot=excess and _gpd_plot(sample, excess, settings.sign),
        gev_plot=block and _gev_plot(sample, maxima, block, settings.sign),
        goodness_of_fit=exact and goodness_of_fit(sample, exact, evidence.inflation, is_mle),
        models_agree=_agree(gpd, gev) if gpd and gev else None,
    )


def _threshold_scan(evidence: Evidence, sign: float) -> ThresholdScan:
    sample, (values, weights) = evidence.sample, evidence.points
    thresholds = sample.values[sample.cuts] + evidence.body.resolution / 2
    counts = sample.ranks[sample.cuts - 1].round(6)
    usable = np.flatnonzero((counts >= FEWEST_EXCEEDANCES) & (thresholds < values[1]))
    usable = usable[:: -max(math.ceil(len(usable) / _SCANNED), 1)]
    mean, cv, scale, shape = _scan(values, weights, thresholds[usable])
    return ThresholdScan(
        threshold=(sign * thresholds[usable]).tolist(),
        n_exceedances=counts[usable].tolist(),
        mean_excess=mean.tolist(),
        residual_cv=cv.tolist(),
        shape=shape.tolist(),
        modified_scale=(scale - shape * thresholds[usable]).tolist(),
    )


@kernel
def _scan(values: Floats, weights: Floats, thresholds: Floats) -> Floats:
    """The mean and CV of the excesses, and the fitted scale and shape, at each threshold."""
    results, y = np.empty((4, len(thresholds))), np.empty(len(values))
    for column, threshold in enumerate(thresholds):
        count, unit = 0, values[0] - threshold
        total = first = second = 0.0
        while count < len(values) and values[count] > threshold:
            y[count] = (values[count] - threshold) / unit
            total += weights[count]
            first += weights[count] * y[count]
            second += weights[count] * y[count] ** 2
            count += 1
        # Numba would compile another copy for Python's own constant.
        fitted = likelihood.maximise(y[:count], weights[:count], np.bool_(False))
        scale, results[3, column] = fitted[1], fitted[2]
        variance = max(second - first**2 / total, 0.0) / (total - 1)
        results[0, column], results[2, column] = unit * first / total, unit * scale
        results[1, column] = math.sqrt(variance) * total / first
    return results


def _gpd_plot(sample: Sample, gpd: Parameters, sign: float) -> ProbabilityPlot:
    count = sample.weight_above(gpd.origin)
    beyond = _plotted(count, sample.ranks[0])
    observed = np.interp(beyond * (count + 1), sample.ranks, sample.values)
    fitted, chances = gpd.level(beyond * gpd.rate), gpd.height(observed) / gpd.rate
    return _plot(sign * observed, sign * fitted, beyond, chances)


def _gev_plot(
    sample: Sample, maxima: Sample | None, gev: Parameters, sign: float
) -> ProbabilityPlot:
    """Without maxima, those that blocks of the shuffled values would have."""
    if maxima is None:
        beyond = _plotted(sample.size * gev.rate, sample.ranks[0])
        ranks = -np.expm1(np.log1p(-beyond) * gev.rate) * (sample.size + 1)
        observed = np.interp(ranks, sample.ranks, sample.values)
    else:
        beyond = _plotted(maxima.size, 1)
        observed = np.interp(beyond * (maxima.size + 1), maxima.ranks, maxima.values)
    fitted = gev.level(-np.log1p(-beyond) * gev.rate)
    return _plot(
        sign * observed, sign * fitted, beyond, -np.expm1(-gev.height(observed) / gev.rate)
    )


def _plotted(count: float, first: float) -> Floats:
    """Half the points go to the extremes, which the QQ plot needs, and half are spread evenly."""
    ranks = np.concatenate([count**_SPACED, 1 + (count - 1) * _SPACED])
    return np.asarray(np.unique(ranks.round().clip(round(first), max(int(count), 1))) / (count + 1))


def _plot(observed: Floats, fitted: Floats, beyond: Floats, chances: Floats) -> ProbabilityPlot:
    return ProbabilityPlot(
        observed=observed.tolist(),
        fitted=fitted.tolist(),
        observed_probability=(1 - beyond).tolist(),
        fitted_probability=(1 - chances).tolist(),
    )


def _agree(gpd: GpdFit, gev: GevFit) -> bool:
    pairs = [
        (one.level.ends, other.level.ends)
        for one, other in zip(gpd.return_levels, gev.return_levels, strict=True)
    ]
    pairs.append((gpd.shape.ends, gev.shape.ends))
    return all(one[1] <= other[2] and other[1] <= one[2] for one, other in pairs)
