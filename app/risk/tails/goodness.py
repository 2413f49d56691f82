"""The Anderson–Darling test of a GPD's parameters."""

import math

import numpy as np

from app.risk.core import Floats
from app.risk.tails.parameters import Parameters
from app.risk.tails.results import GoodnessOfFit
from app.risk.tails.sample import Sample

# Points of A² by shape, for the most likely parameters; see benchmarks/tail_critical_values.py.
SHAPES = np.array([-0.5, -0.25, 0.0, 0.25, 0.5, 1.0])
P_VALUES = (0.99, 0.9, 0.5, 0.1, 0.05, 0.01, 0.001)
_CRITICAL = np.array(
    [
        [0.157, 0.238, 0.459, 0.985, 1.208, 1.774, 2.543],
        [0.146, 0.224, 0.421, 0.881, 1.091, 1.605, 2.415],
        [0.138, 0.212, 0.392, 0.806, 0.989, 1.424, 2.315],
        [0.135, 0.203, 0.368, 0.75, 0.911, 1.28, 2.022],
        [0.131, 0.198, 0.351, 0.701, 0.854, 1.178, 1.822],
        [0.13, 0.19, 0.335, 0.645, 0.782, 1.088, 1.65],
    ]
)
# The same for the parameters of the default model, which are not chosen to fit the bulk.
_CRITICAL_AUTO = np.array(
    [
        [0.158, 0.263, 0.551, 1.331, 1.709, 2.571, 4.052],
        [0.158, 0.264, 0.551, 1.379, 1.785, 2.706, 4.439],
        [0.16, 0.268, 0.566, 1.462, 1.889, 2.967, 4.767],
        [0.164, 0.267, 0.578, 1.565, 2.063, 3.291, 5.413],
        [0.162, 0.267, 0.588, 1.668, 2.268, 3.758, 6.101],
        [0.175, 0.289, 0.684, 2.198, 3.081, 5.336, 8.977],
    ]
)


def anderson_darling(survivals: Floats, weights: Floats) -> float:
    """A² = n ∫ (Fₙ − F)² / (F (1 − F)) dF, from the fitted survivals in rising order."""
    survivals = np.clip(survivals, 1e-12, 1 - 1e-12)
    total = weights.sum()
    middle = (np.cumsum(weights) - weights / 2) / total
    terms = middle * np.log(survivals) + (1 - middle) * np.log1p(-survivals)
    return float(-total - 2 * (weights * terms).sum())


def goodness_of_fit(
    sample: Sample, gpd: Parameters, inflation: float, is_mle: bool
) -> GoodnessOfFit:
    count = sample.count_above(gpd.origin)
    survivals = gpd.height(sample.values[:count]) / gpd.rate
    statistic = anderson_darling(survivals, sample.weights[:count]) / inflation
    critical = (_CRITICAL if is_mle else _CRITICAL_AUTO)[np.abs(SHAPES - gpd.shape).argmin()]
    p_value = math.exp(np.interp(statistic, critical, np.log(P_VALUES)))
    return GoodnessOfFit(statistic=statistic, p_value=p_value)
