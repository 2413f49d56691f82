"""A table's columns as one matrix, and the preprocessing that each split fits to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.risk.core import Bools, Column, Floats, InputError, Ints

MOST_COLUMNS = 20_000
MOST_CELLS = 250_000_000
# Trees work in single precision, whose range ends at 3e38.
_FARTHEST_SDS = 1e30
# A spread this small against the mean is what rounding leaves of a constant.
_ROUNDING = 1e-10
_ROWS_PER_BLOCK = 2048


@dataclass(frozen=True)
class Design:
    matrix: Floats
    """Rows by encoded columns, then a column of ones, then the target less `offset`."""
    offset: float
    numeric: Bools
    """The encoded columns that get scaled; the others hold 0 or 1."""
    gappy: Ints
    """Numeric columns with missing cells, which hold 0 there."""
    flags: Ints
    """For each of `gappy`, the column that marks its missing cells."""

    @property
    def n_columns(self) -> int:
        return len(self.numeric)

    def prepared(self, train: Bools, test: Ints) -> tuple[Floats, Floats]:
        """Both sets of rows, filled in and standardised by what the training rows show."""
        seen, new = (self.matrix[rows, : self.n_columns] for rows in (train, test))
        present = len(seen) - seen[:, self.flags].sum(axis=0)
        fill = seen[:, self.gappy].sum(axis=0) / np.maximum(present, 1)
        for rows in (seen, new):
            rows[:, self.gappy] += rows[:, self.flags] * fill
        mean = seen.mean(axis=0)
        seen -= mean
        variances = np.einsum("ij,ij->j", seen, seen) / len(seen)
        weights = self.weights(variances * (np.sqrt(variances) > _ROUNDING * np.abs(mean)))
        seen *= weights
        return seen, np.clip((new - mean) * weights, -_FARTHEST_SDS, _FARTHEST_SDS)

    def weights(self, variances: Floats) -> Floats:
        """What scales each column. One that never varies in training is switched off."""
        varies = variances > 0
        return np.asarray(varies / np.sqrt(np.where(self.numeric & varies, variances, 1)))


def encode(features: Sequence[Column], target: Floats) -> Design:
    """One-hot columns for categories, and a flag beside each number that has missing cells."""
    columns: list[Floats | Bools] = []
    origins: dict[int, float] = {}
    gappy = []
    _require_room(features, len(target))
    for feature in features:
        values = feature.values
        if feature.levels is not None:
            # Of two levels, one says all.
            columns += feature.encoded(with_reference=len(feature.levels) == 2)
            continue
        missing = np.isnan(values)
        origins[len(columns)] = origin = _typical(values[~missing] if missing.any() else values)
        if missing.any():
            gappy.append(len(columns))
            columns += [np.where(missing, origin, values), missing]
        else:
            columns.append(values)
    numeric = np.isin(np.arange(len(columns)), list(origins))
    offset = _typical(target)
    shifts = np.array([*(origins.get(place, 0) for place in range(len(columns))), 0, offset])
    columns += [np.ones(len(target)), target]
    matrix = np.empty((len(target), len(columns)))
    # Block by block, so that turning columns into rows stays within the cache.
    for start in range(0, len(target), _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        np.subtract(np.array([column[rows] for column in columns]).T, shifts, out=matrix[rows])
    gaps = np.array(gappy, dtype=np.int64)
    return Design(matrix, offset, numeric, gaps, gaps + 1)


def _typical(values: Floats) -> float:
    """An origin near the data, which keeps sums of squares precise. No fit depends on it."""
    return float(np.median(values[:: len(values) // 500 + 1]))


def _require_room(features: Sequence[Column], n_rows: int) -> None:
    width = sum(feature.width for feature in features)
    if width > MOST_COLUMNS or width * n_rows > MOST_CELLS:
        raise InputError(
            "table_too_large",
            f"With a column per category, the features make {n_rows:,} rows by {width:,} columns; "
            f"the limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. "
            "Name fewer `features`, or upload a sample of the rows.",
        )
