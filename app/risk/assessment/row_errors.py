"""What the rounds have shown about each row, in memory that does not grow with their number."""

import numpy as np

from app.risk.core import Floats, Ints, kernel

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


class RowErrors:
    def __init__(self, n_rows: int) -> None:
        self.depth = max(_FEWEST_PASSES_KEPT, _MOST_KEPT // n_rows)
        """How many of each row's errors are kept for the tail."""
        self.counts = np.zeros(n_rows, dtype=np.int64)
        self.mistakes = np.zeros(n_rows, dtype=np.int64)
        """In how many rounds the model was confident of a wrong class."""
        self.round_maxima: list[float] = []
        self._kept: Floats = np.zeros((self.depth, n_rows))
        self._moments = np.tile([0, -np.inf, 0, 0], (n_rows, 1))
        self.mean_error, self.max_error, self.mean_predicted, self._squares = self._moments.T

    def add(self, rows: Ints, predicted: Floats, errors: Floats) -> None:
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

    def beyond(self, rows: Ints, level: float) -> tuple[Floats, Floats]:
        """How often each row's errors exceed `level`, and by how much on average."""
        counts = np.minimum(self.counts[rows], self.depth)
        rate, excess = np.zeros((2, len(rows)))
        for turn in range(counts.max()):
            over = np.where(counts > turn, self._kept[turn, rows] - level, 0).clip(0)
            rate += over > 0
            excess += over
        return rate / counts, excess / counts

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
