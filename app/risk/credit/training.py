"""Applicants with their outcomes and weights, and the ways to split them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from app.risk.core import Bools, Column, Floats, Ints


@dataclass(frozen=True)
class TrainingSet:
    columns: Mapping[str, Column]
    bad: Floats
    """1 for a bad outcome and 0 for a good one; a fit may soften these."""
    weights: Floats
    attributes: Mapping[str, Column] = field(default_factory=dict)
    """Columns that results are split by, and that no model sees."""

    def __len__(self) -> int:
        return len(self.bad)

    @property
    def bad_rate(self) -> float:
        return float(np.average(self.bad, weights=self.weights))

    @cached_property
    def precision(self) -> float:
        """What a unit of weight is worth in rows."""
        return float(as_information(self.weights, self.bad).sum() / self.weights.sum())

    def take(self, rows: Ints | Bools) -> "TrainingSet":
        columns, attributes = (
            {name: column[rows] for name, column in own.items()}
            for own in (self.columns, self.attributes)
        )
        return TrainingSet(columns, self.bad[rows], self.weights[rows], attributes)

    def only(self, names: Sequence[str]) -> "TrainingSet":
        return replace(self, columns={name: self.columns[name] for name in names})


def stratified_ranks(bad: Floats, rng: np.random.Generator) -> Floats:
    """A random place in (0, 1) for each row, evenly spaced within each class."""
    ranks = np.empty(len(bad))
    for rows in (np.flatnonzero(bad > 0.5), np.flatnonzero(bad <= 0.5)):
        ranks[rows] = (rng.permutation(len(rows)) + 0.5) / len(rows)
    return ranks


def stratified_folds(bad: Floats, count: int, rng: np.random.Generator) -> list[Bools]:
    """The held-out rows of each fold."""
    fold = (stratified_ranks(bad, rng) * count).astype(int)
    return [fold == index for index in range(count)]


def as_information(weights: Floats, bad: Floats) -> Floats:
    """Weights rescaled so that the weighted likelihood claims the precision that the rows have.

    The factor is Σ w r² / Σ w² r², with r the residual from the bad rate: the ratio of the
    model-based to the sandwich variance of an intercept.
    """
    squares = weights * (bad - np.average(bad, weights=weights)) ** 2
    return weights * float(squares.sum() / (squares @ weights))
