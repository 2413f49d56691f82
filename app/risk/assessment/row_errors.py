"""What the rounds have shown about each row, in memory that does not grow with their number."""

from collections.abc import Iterable, Iterator

import numpy as np

from app.risk.assessment.clusters import NO_VARIANCE, Variance
from app.risk.core import Bools, Floats, Ints, kernel

_MOST_KEPT = 4_000_000
_FEWEST_PASSES_KEPT = 8
# Tail fits need no more than this beyond one error per row.
_MOST_REPEATS_FITTED = 200_000


@kernel
def _add(
    rows: Ints, predicted: Floats, errors: Floats, counts: Ints, moments: Floats, kept: Floats
) -> None:
    """Running means, and Welford's sum of squares for the predictions."""
    for i in range(len(rows)):
        row, error = rows[i], errors[i]
        count = counts[row] + 1
        counts[row] = count
        if count <= len(kept):
            kept[count - 1, row] = error
        share, step = 1 / count, predicted[i] - moments[row, 2]
        moments[row, 0] += share * (error - moments[row, 0])
        moments[row, 1] = max(moments[row, 1], error)
        moments[row, 2] += share * step
        moments[row, 3] += (1 - share) * step * step


def passes_kept(n_rows: int) -> int:
    return max(_FEWEST_PASSES_KEPT, _MOST_KEPT // n_rows)


class RowErrors:
    def __init__(self, n_rows: int) -> None:
        self.depth = passes_kept(n_rows)
        """How many of each row's errors are kept for the tail."""
        self.counts = np.zeros(n_rows, dtype=np.int64)
        self.mistakes = np.zeros(n_rows, dtype=np.int64)
        """In how many rounds the model was confident of a wrong class."""
        self.round_maxima: list[float] = []
        self._kept: Floats = np.zeros((self.depth, n_rows))
        self._rounds = np.zeros((self.depth, n_rows), dtype=np.int16)
        self._moments = np.tile([0, -np.inf, 0, 0], (n_rows, 1))
        self.mean_error, self.max_error, self.mean_predicted, self._squares = self._moments.T

    def add(self, rows: Ints, predicted: Floats, errors: Floats) -> None:
        is_kept = (turns := self.counts[rows]) < self.depth
        self._rounds[turns[is_kept], rows[is_kept]] = len(self.round_maxima)
        _add(rows, predicted, errors, self.counts, self._moments, self._kept)
        self.round_maxima.append(float(errors.max()))

    @property
    def tested(self) -> Ints:
        return np.flatnonzero(self.counts)

    @property
    def predicted_variance(self) -> Floats:
        return np.asarray(self._squares / np.maximum(self.counts - 1, 1))

    @property
    def first(self) -> Floats:
        """The first error of each tested row."""
        return np.asarray(self._kept[0, self.tested])

    def passes(self, rows: Ints, most: int = _MOST_KEPT) -> Floats:
        """Line j holds the j-th error of each of `rows`, for as long as all of them have one."""
        return self._kept[: min(most, self.counts[rows].min())].take(rows, axis=1)

    def turns(self) -> Iterator[Floats]:
        """The first error of each tested row, then the second, and so on; 0 where it has none."""
        rows = self.tested
        return (line[rows] for line in self._kept[: self.counts.max()])

    def row_means(self, turns: Iterable[Floats | Bools]) -> Floats:
        """Of some function of the errors, given as `turns` are."""
        counts = self._kept_counts()
        return np.asarray(sum(own * (counts > turn) for turn, own in enumerate(turns)) / counts)

    def between_rounds(self, turns: Iterable[Floats], mean: float, clusters: Ints) -> Variance:
        """What a lucky or unlucky training, shared by a round's rows, adds to a mean's variance.

        It is the variance clustered by round, less the part that clustering by row has already
        (Cameron, Gelbach and Miller, 2011).
        """
        rows, counts = self.tested, self._kept_counts()
        totals, counted = np.zeros(len(self.round_maxima)), 0.0
        for turn, own in enumerate(turns):
            shares = (own - mean) * (counts > turn) / (counts * len(rows))
            totals += np.bincount(self._rounds[turn, rows], shares, len(totals))
            counted += np.square(np.bincount(clusters, shares)).sum()
        if (freedom := int(np.count_nonzero(totals)) - 1) < 1:
            return NO_VARIANCE
        variance = np.square(totals).sum() * (freedom + 1) / freedom
        return Variance(max(0.0, variance - counted), freedom)

    def _kept_counts(self) -> Ints:
        return np.minimum(self.counts[self.tested], self.depth)

    def sample(self, rows: Ints, units: Ints) -> tuple[Floats, Ints]:
        """The errors of `rows` and the unit of each. `units` ascend from 0, one for each row.

        On a large table only the units that come nearest to the tail bring all their errors. In
        the others each row brings its first, which is a fair draw from its errors.
        """
        counts = np.minimum(self.counts[rows], self.depth)
        starts = np.flatnonzero(np.diff(units, prepend=-1))
        nearest = np.argsort(-np.maximum.reduceat(self.max_error[rows], starts), kind="stable")
        repeats = np.add.reduceat(counts - 1, starts)[nearest].cumsum()
        counts[np.isin(units, nearest[repeats > _MOST_REPEATS_FITTED])] = 1
        turns = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return self._kept[turns, np.repeat(rows, counts)], np.repeat(units, counts)
