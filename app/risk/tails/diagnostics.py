"""Evidence for and against a fit, as plot data of bounded size.

Thresholds and values have the caller's sign.
"""

import math

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.tails import likelihood
from app.risk.tails.averaging import FEWEST_EXCEEDANCES
from app.risk.tails.cloud import excess_levels, excess_survivals
from app.risk.tails.fitting import Fitted, Fitting
from app.risk.tails.results import (
    GevFit,
    GoodnessOfFit,
    GpdFit,
    ProbabilityPlot,
    TailDiagnostics,
    ThresholdScan,
)
from app.risk.tails.sample import excesses_into

_SPACED, _SCANNED = np.linspace(0, 1, 16), 14
# Points of A² by shape, when the parameters are estimated; see benchmarks/tail_critical_values.py.
SHAPES = np.array([-0.5, -0.25, 0.0, 0.25, 0.5, 1.0])
P_VALUES = (0.99, 0.9, 0.5, 0.1, 0.05, 0.01, 0.001)
_CRITICAL = np.array(
    [
        [0.154, 0.238, 0.459, 0.959, 1.193, 1.765, 2.614],
        [0.145, 0.225, 0.423, 0.868, 1.069, 1.569, 2.262],
        [0.139, 0.213, 0.395, 0.794, 0.967, 1.416, 2.025],
        [0.134, 0.205, 0.372, 0.733, 0.891, 1.291, 1.836],
        [0.132, 0.198, 0.356, 0.688, 0.834, 1.192, 1.715],
        [0.129, 0.191, 0.337, 0.635, 0.763, 1.084, 1.528],
    ]
)


def diagnose(
    fitting: Fitting, gpd: Fitted[GpdFit] | None, gev: Fitted[GevFit] | None
) -> TailDiagnostics:
    return TailDiagnostics(
        thresholds=_threshold_scan(fitting) if gpd else None,
        gpd_plot=_probability_plot(fitting, gpd) if gpd else None,
        gev_plot=_probability_plot(fitting, gev) if gev else None,
        goodness_of_fit=_anderson_darling(gpd, fitting.worth) if gpd else None,
        models_agree=_agree(gpd.result, gev.result) if gpd and gev else None,
    )


def _threshold_scan(fitting: Fitting) -> ThresholdScan:
    (thresholds, counts), (values, weights) = fitting.rungs, fitting.points
    usable = np.flatnonzero((counts >= FEWEST_EXCEEDANCES) & (thresholds < values[1]))
    usable = usable[:: -max(math.ceil(len(usable) / _SCANNED), 1)]
    mean, cv, scale, shape = _scan(values, weights / fitting.worth, thresholds[usable])
    return ThresholdScan(
        threshold=(fitting.settings.sign * thresholds[usable]).tolist(),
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
        count, unit = excesses_into(y, values, threshold), values[0] - threshold
        total = first = second = 0.0
        for i in range(count):
            total += weights[i]
            first += weights[i] * y[i]
            second += weights[i] * y[i] ** 2
        no = np.bool_(False)
        _, scale, results[3, column], _ = likelihood.maximise(y[:count], weights[:count], no, no)
        variance = max(second - first**2 / total, 0.0) / (total - 1)
        results[0, column], results[2, column] = unit * first / total, unit * scale
        results[1, column] = math.sqrt(variance) * total / first
    return results


def _probability_plot(fitting: Fitting, fitted: Fitted[GpdFit] | Fitted[GevFit]) -> ProbabilityPlot:
    origin, scale, shape, rate = fitted.tail.parameters
    sample, maxima = fitted.sample or fitting.smooth, fitted.tail.model.maxima
    count = sample.size if maxima else sample.weight_above(origin)
    if fitted.sample is None:
        count = count * rate
    # Half the points go to the extremes, which the QQ plot needs, and half are spread evenly.
    ranks = np.concatenate([count**_SPACED, 1 + (count - 1) * _SPACED])
    beyond = np.unique(np.minimum(ranks.round(), max(int(count), 1))) / (count + 1)
    if fitted.sample is None:
        observed = sample.quantiles(-np.expm1(np.log1p(-beyond) * rate))
    else:
        observed = np.interp(beyond * (count + 1), sample.ranks, sample.values)
    scales, shapes = np.full(len(beyond), scale), np.full(len(beyond), shape)
    expected = origin + excess_levels(-np.log1p(-beyond) if maxima else beyond, scales, shapes)
    heights = excess_survivals(observed - origin, scales, shapes)
    return ProbabilityPlot(
        observed=(fitting.settings.sign * observed).tolist(),
        fitted=(fitting.settings.sign * expected).tolist(),
        observed_probability=(1 - beyond).tolist(),
        fitted_probability=(np.exp(-heights) if maxima else 1 - heights).tolist(),
    )


def anderson_darling(survivals: Floats, weights: Floats) -> float:
    """A² = n ∫ (Fₙ − F)² / (F (1 − F)) dF, from the fitted survivals in rising order."""
    survivals = np.clip(survivals, 1e-12, 1 - 1e-12)
    total = weights.sum()
    middle = (np.cumsum(weights) - weights / 2) / total
    terms = middle * np.log(survivals) + (1 - middle) * np.log1p(-survivals)
    return float(-total - 2 * (weights * terms).sum())


def _anderson_darling(gpd: Fitted[GpdFit], worth: float) -> GoodnessOfFit:
    """Against the maximum-likelihood GPD at the reported threshold, for which the table holds."""
    assert gpd.sample is not None
    threshold = gpd.tail.parameters.origin
    points = gpd.tail.model.points.above(threshold)
    y, unit = points.standardised(threshold)
    _, scale, shape, _ = likelihood.maximise(y, points.weights, False, False)
    count = gpd.sample.count_above(threshold)
    excesses = (gpd.sample.values[:count] - threshold) / unit
    survivals = excess_survivals(excesses, np.full(count, scale), np.full(count, shape))
    statistic = worth * anderson_darling(survivals, gpd.sample.weights[:count])
    critical = _CRITICAL[np.abs(SHAPES - shape).argmin()]
    p_value = math.exp(np.interp(statistic, critical, np.log(P_VALUES)))
    return GoodnessOfFit(statistic=statistic, p_value=p_value)


def _agree(gpd: GpdFit, gev: GevFit) -> bool:
    pairs = [
        (one.level.ends, other.level.ends)
        for one, other in zip(gpd.return_levels, gev.return_levels, strict=True)
    ]
    pairs.append((gpd.shape.ends, gev.shape.ends))
    return all(one[1] <= other[2] and other[1] <= one[2] for one, other in pairs)
