"""How like the data a row is, as a conformal p-value (Vovk, Gammerman and Shafer 2005).

Some rows are clustered into a mixture in which the binned inputs are independent (Lowd and
Domingos 2005). A row's surprise is −log of its chance in the likeliest cluster, plus a term for
numbers beyond the data's range. Its familiarity is the share of the other rows that surprise as
much. That takes one look-up for each input, however many rows there were.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.risk.bounds.inputs import BINS, Binned, Binning, Codes
from app.risk.core import Bools, Floats, Ints, kernel

UNFAMILIAR_BELOW = 0.01
# Chosen on the tuning tables of `benchmarks.bounds`. The bandwidth is in normal scores.
_CLUSTERS, _BANDWIDTH, _PRIOR_ROWS, _PASSES = 32, 0.3, 1.0, 6
_MOST_CLUSTERED, _MOST_RANKED = 5000, 20_000
# Beyond the range, the surprise grows as that of a normal law whose ±3 SD span it.
_EDGE = 3.0
# Time always moves on. It is strange only this share of the record's length outside it.
_TIME_REACH = 0.5


@dataclass(frozen=True)
class Familiarity:
    costs: NDArray[np.float32]
    """By input, bin and cluster."""
    spans: Floats
    ranked: Floats
    """The surprises of rows that were not clustered, ascending."""
    is_strict: Bools
    """The inputs in which an unknown cell alone makes a row unfamiliar."""
    n_rows: int

    @classmethod
    def of(cls, binning: Binning, binned: Binned, groups: Ints, rng: np.random.Generator) -> Self:
        order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
        ends = np.append(np.flatnonzero(np.diff(groups[order])) + 1, len(order))
        cut = ends[np.searchsorted(ends, len(order) // 3).clip(max=len(ends) - 2)]
        clustered = rng.permutation(order[:cut])[:_MOST_CLUSTERED]
        costs = _clustered(binning, binned[clustered].codes)
        others = binned[rng.permutation(order[cut:])[:_MOST_RANKED]]
        spans, inner = _spans(binning, binned.numbers)
        ranked = np.sort(_surprises(others.codes, others.numbers, costs, inner)[0])
        is_strict = np.array([not each.expects_new for each in binning.inputs])
        return cls(costs, spans, ranked, is_strict, len(groups))

    def __call__(self, binned: Binned) -> Floats:
        surprises = _surprises(binned.codes, binned.numbers, self.costs, self.spans)[0]
        as_high = len(self.ranked) - np.searchsorted(self.ranked, surprises)
        is_strange = binned.unknown[self.is_strict].any(axis=0) | (as_high == 0)
        return np.where(is_strange, 1 / (self.n_rows + 1), (as_high + 1) / (len(self.ranked) + 1))

    def outside(self, binned: Binned) -> Bools:
        return (binned.numbers < self.spans[:, :1]) | (binned.numbers > self.spans[:, 1:])


def _spans(binning: Binning, numbers: Floats) -> Floats:
    """Each input's range, and the same less its two end rows, which those are judged by."""
    spans = np.tile([-np.inf, np.inf], (2, len(numbers), 1))
    for at, each in enumerate(binning.inputs):
        present = numbers[at][~np.isnan(numbers[at])]
        if each.view == "time":
            reach = _TIME_REACH * np.ptp(present)
            spans[:, at] = each.span[0] - reach, each.span[1] + reach
        elif each.kind != "text":
            places = [min(1, len(present) - 1), max(len(present) - 2, 0)]
            spans[:, at] = each.span, np.sort(np.partition(present, places)[places])
    return spans


def _clustered(binning: Binning, codes: Codes) -> NDArray[np.float32]:
    """By classification EM (Celeux and Govaert 1992), from the first rows as seeds."""
    shares = (binning.rows + 1e-9) / binning.rows.sum(axis=1, keepdims=True)
    scores, alone = binning.scores, binning.stands_alone
    spread = np.exp(-(((scores[:, :, None] - scores[:, None]) / _BANDWIDTH) ** 2) / 2)
    spread = np.where(alone[:, :, None] | alone[:, None], np.eye(BINS), spread) * shares[..., None]
    spread /= spread.sum(axis=1, keepdims=True)
    is_time = np.array([each.view == "time" for each in binning.inputs])
    numbers, spans = np.zeros(codes.shape), np.zeros((len(codes), 2))
    clusters = np.arange(min(_CLUSTERS, codes.shape[1]))
    for _ in range(_PASSES):
        cells = codes[:, : len(clusters)].astype(np.int64) * _CLUSTERS + clusters
        counts = np.array([np.bincount(own, minlength=BINS * _CLUSTERS) for own in cells])
        sizes = np.bincount(clusters, minlength=_CLUSTERS) + _PRIOR_ROWS
        chances = spread @ counts.reshape(-1, BINS, _CLUSTERS) + _PRIOR_ROWS * shares[..., None]
        costs = -np.log(chances / sizes).astype(np.float32)
        costs[is_time] = 0
        costs[0] -= np.log(sizes)
        clusters = _surprises(codes, numbers, costs, spans)[1]
    return np.asarray(costs)


@kernel
def _surprises(
    codes: Codes, numbers: Floats, costs: NDArray[np.float32], spans: Floats
) -> tuple[Floats, Ints]:
    """And each row's likeliest cluster."""
    surprises, clusters = np.zeros(codes.shape[1]), np.zeros(codes.shape[1], np.int64)
    totals = np.empty(costs.shape[2], np.float32)
    for row in range(codes.shape[1]):
        totals[:] = 0
        for at in range(len(codes)):
            code, low, high = codes[at, row], spans[at, 0], spans[at, 1]
            for cluster in range(len(totals)):
                totals[cluster] += costs[at, code, cluster]
            beyond = max(low - numbers[at, row], numbers[at, row] - high)
            if beyond > 0:
                surprises[row] += _EDGE**2 / 2 * ((1 + 2 * beyond / (high - low)) ** 2 - 1)
        best = 0
        for cluster in range(len(totals)):
            best = cluster if totals[cluster] < totals[best] else best
        surprises[row] += totals[best]
        clusters[row] = best
    return surprises, clusters
