"""Extremes that come in bursts."""

import math

import numpy as np

from app.risk.core import Floats
from app.risk.tails.results import Clustering

_FEWEST_EXCEEDANCES = 10


def find_clustering(values: Floats, threshold: float) -> Clustering | None:
    """The extremal index θ from the gaps T between exceedances (Ferro and Segers, 2003).

    θ = 2 (Σ(T − 1))² / ((N − 1) Σ(T − 1)(T − 2)), or 2 (ΣT)² / ((N − 1) ΣT²) if no gap is above 2.
    Its standard error is 1/√N for independent values. None if there are too few exceedances.
    """
    gaps = np.diff(np.flatnonzero(values > threshold)).astype(np.float64)
    count = len(gaps) + 1
    if count < _FEWEST_EXCEEDANCES:
        return None
    first, second = (gaps - 1, gaps - 2) if gaps.max() > 2 else (gaps, gaps)
    index = min(2 * first.sum() ** 2 / ((count - 1) * (first * second).sum()), 1.0)
    longer = min(int(index * count) + 1, count - 1)
    run_length = np.partition(gaps, -longer)[-longer]
    return Clustering(
        threshold=threshold,
        extremal_index=index,
        run_length=int(run_length),
        n_clusters=int(np.count_nonzero(gaps > run_length)) + 1,
        clustered=bool(index < 1 - 1.75 / math.sqrt(count)),
    )


def variance_inflation(extremal_index: float) -> float:
    """How many values are worth one independent value: E[C²]/E[C], for cluster sizes C.

    That is 1/θ if all clusters are equally large and (2 − θ)/θ if their sizes are geometric;
    this lies between.
    """
    return (1.3 - 0.3 * extremal_index) / extremal_index


def cautious_index(values: Floats, descending: Floats, index: float) -> float:
    """An extremal index for the worst case, which too low a one would understate.

    Bursts often thin out towards the extremes, so this looks at the top 30 or so clusters as well,
    and adds about a standard error.
    """
    higher = find_clustering(values, descending[min(round(30 / index), len(values) // 4)])
    return min(1.25 * max(index, higher.extremal_index if higher else 1.0), 1.0)


def cluster_peaks(values: Floats, threshold: float, run_length: int) -> Floats:
    """The largest value of each cluster."""
    positions = np.flatnonzero(values > threshold)
    starts = np.flatnonzero(np.diff(positions, prepend=-run_length - 1) > run_length)
    return np.maximum.reduceat(values[positions], starts)


def is_sorted(values: Floats) -> bool:
    """Whether the values are in order of size, in one run or a few, and so not in order of time."""
    rises = np.count_nonzero(values[1:] > values[:-1])
    falls = np.count_nonzero(values[1:] < values[:-1])
    return bool(min(rises, falls) <= 0.02 * (rises + falls))
