"""Means of rows that come in clusters, by the sandwich variance (Liang and Zeger, 1986)."""

import numpy as np
from scipy.special import stdtrit

from app.risk.core import Bools, Estimate, Floats, Ints


def _variance_of_mean(values: Floats | Bools, clusters: Ints) -> tuple[float, int]:
    """With its degrees of freedom."""
    totals = np.bincount(clusters, values - values.mean())
    freedom = max(int(np.count_nonzero(np.bincount(clusters))) - 1, 1)
    return float(np.square(totals / len(values)).sum()) * (freedom + 1) / freedom, freedom


def mean_estimate(values: Floats, clusters: Ints, confidence: float) -> Estimate:
    """`clusters` ascend. A single one gives no interval."""
    if clusters[0] == clusters[-1]:
        return Estimate(estimate=values.mean())
    variance, freedom = _variance_of_mean(values, clusters)
    return Estimate.around(values.mean(), stdtrit(freedom, (1 + confidence) / 2) * variance**0.5)


def inflation(flags: Bools, clusters: Ints) -> float:
    """How many rows it takes to learn as much about the flags as one independent row tells."""
    variance, freedom = _variance_of_mean(flags, clusters)
    if not variance or freedom == len(flags) - 1:
        return 1.0
    return max(1.0, float(variance * len(flags) / flags.var(ddof=1)))
