"""The data in order of size, and the few numbers that stand in for them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from app.risk.core import Floats, Ints, kernel

# Each bin of a condensed sample reaches this many times as many values as the one above it.
BIN_RATIO = 2**0.25
_SKETCHED = np.concatenate(
    [10 ** (np.arange(-128, -16) / 16), np.arange(10, 100, 2.5) / 100, [0.99, 0.999, 1.0]]
)


class Points(NamedTuple):
    """Weighted values, largest first."""

    values: Floats
    weights: Floats

    def above(self, threshold: float) -> "Points":
        count = np.count_nonzero(self.values > threshold)
        return Points(self.values[:count], self.weights[:count])

    def standardised(self, origin: float) -> tuple[Floats, float]:
        """The values mapped to [0, 1], and the unit that maps them back."""
        unit = float(self.values[0] - origin)
        return (self.values - origin) / unit, unit


@dataclass(frozen=True)
class Sample:
    """All the values, largest first. The weights of a row's repeats add up to 1."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, rows: Ints | None = None) -> Self:
        """`rows` numbers the rows from 0."""
        if rows is None:
            ordered = -values
            ordered.sort()
            return cls(np.negative(ordered, out=ordered), np.ones(len(values)))
        order = np.argsort(-values)
        return cls(values[order], 1 / np.bincount(rows)[rows[order]])

    @cached_property
    def ranks(self) -> Floats:
        """The weight of each value and all before it."""
        return np.cumsum(self.weights)

    @cached_property
    def size(self) -> int:
        return round(float(self.ranks[-1]))

    def count_above(self, threshold: float) -> int:
        return int(_counts_above(self.values, np.array([threshold]))[0])

    def weight_above(self, threshold: float) -> float:
        count = self.count_above(threshold)
        return float(self.ranks[count - 1]) if count else 0.0

    def quantiles(self, tail_probabilities: Floats) -> Floats:
        """Linear interpolation between order statistics, as is usual without weights."""
        first, last = self.ranks[0], self.ranks[-1]
        ranks: Floats = first + tail_probabilities * (last - first)
        return np.interp(ranks, self.ranks, self.values)

    def typical_top(self) -> float:
        """The median of the largest value, when each row brings one of its repeats."""
        return float(self.values[np.searchsorted(self.ranks, math.log(2))])

    def sketch(self) -> tuple[Floats, Floats]:
        """Tail probabilities and their quantiles, from the largest value to the least."""
        middles = self.ranks[:12] - self.weights[:12] / 2
        rest = _SKETCHED[_SKETCHED * self.size > middles[-1] + self.weights[0] / 2]
        ranks = rest * self.ranks[-1] + self.weights.mean() / 2
        return (
            np.concatenate([middles / self.size, rest]),
            np.concatenate([self.values[:12], np.interp(ranks, self.ranks, self.values)]),
        )

    @cached_property
    def cuts(self) -> Ints:
        """How many values lie above each edge between bins. No edge divides equal values."""
        steps = math.ceil(math.log(self.ranks[-1] / self.ranks[0], BIN_RATIO))
        # The margin keeps rounding in the sum of the weights from moving an edge.
        wanted = self.size * (1 + 1e-9) / BIN_RATIO ** np.arange(1, steps + 1)
        positions = np.searchsorted(self.ranks, wanted, "right")
        edges = self.values[np.minimum(positions, len(self.values) - 1)]
        cuts = np.unique(_counts_above(self.values, edges))
        return cuts[cuts > 0]

    def condensed(self, *more_cuts: int) -> Points:
        """About eight points per doubling of the rank, the extremes among them exactly."""
        count = len(self.values)
        cuts = np.unique(np.concatenate([self.cuts, [1, count, *more_cuts]]))
        return Points(*_condense(self.values, self.weights, cuts[(cuts > 0) & (cuts <= count)]))

    def resolution(self) -> float:
        """The step to which the upper values are rounded, if that has made ties; otherwise 0."""
        upper = self.values[: min(len(self.values) // 2, 200_000) + 1]
        gaps = upper[:-1] - upper[1:]
        gaps = gaps[gaps > 1e-9 * (upper[len(upper) // 100] - upper[-1])]
        if not 2 <= len(gaps) < 0.8 * len(upper):
            return 0.0
        steps = gaps / gaps.min()
        on_grid = np.abs(steps - np.round(steps)).max() < 0.02 and np.mean(steps < 1.5) > 0.3
        return float(np.median(gaps[steps < 1.5])) if on_grid else 0.0

    def unrounded(self, step: float) -> "Sample":
        """Equal values spread over the step that they were rounded in, as an exponential would."""
        return Sample(_spread(self.values, self.ranks, step), self.weights)


@kernel
def excesses_into(y: Floats, descending: Floats, threshold: float) -> int:
    """Write the excesses, as fractions of the largest, into `y`, and count them."""
    count = 0
    while count < len(descending) and descending[count] > threshold:
        y[count] = (descending[count] - threshold) / (descending[0] - threshold)
        count += 1
    return count


@kernel
def _spread(values: Floats, ranks: Floats, step: float) -> Floats:
    spread, start, above = np.empty(len(values)), 0, 0.0
    for stop in range(1, len(values) + 1):
        if stop == len(values) or values[start] - values[stop] > step / 2:
            top, bottom = math.log(above + 1), math.log(ranks[stop - 1] + 1)
            for i in range(start, stop):
                depth = (math.log((above + ranks[i]) / 2 + 1) - top) / (bottom - top)
                spread[i], above = values[start] + step * (0.5 - depth), ranks[i]
            start = stop
    return spread


@kernel
def _counts_above(descending: Floats, thresholds: Floats) -> Ints:
    counts = np.empty(len(thresholds), np.int64)
    for index in range(len(thresholds)):
        low, high = 0, len(descending)
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (middle + 1, high) if descending[middle] > thresholds[index] else (low, middle)
            )
        counts[index] = low
    return counts


@kernel
def _condense(values: Floats, weights: Floats, cuts: Ints) -> tuple[Floats, Floats]:
    """For each bin, the two points that share its weight and first three moments (Gauss's rule)."""
    points, masses = np.empty(2 * len(cuts)), np.empty(2 * len(cuts))
    start = filled = 0
    for stop in cuts:
        least, width = values[stop - 1], values[start] - values[stop - 1]
        total = mean = second = third = 0.0
        for i in range(start, stop):
            total += weights[i]
            mean += weights[i] * (values[i] - least)
        if width == 0:
            points[filled], masses[filled] = least, total
            filled += 1
        else:
            mean = mean / width / total
            for i in range(start, stop):
                deviation = (values[i] - least) / width - mean
                second += weights[i] * deviation**2
                third += weights[i] * deviation**3
            lean = third / (2 * second)
            reach = math.sqrt(lean**2 + second / total)
            for side in (1, -1):
                point = least + width * (mean + lean + side * reach)
                # Rounding could carry a point out of its bin, and past a threshold.
                points[filled] = min(max(point, least), values[start])
                masses[filled] = total * (1 - side * lean / reach) / 2
                filled += 1
        start = stop
    return points[:filled], masses[:filled]
