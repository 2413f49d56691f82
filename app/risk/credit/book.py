"""A book of applicants, and the ways to split it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from app.risk.types import Bools, Floats, Ints

Kind = Literal["number", "boolean", "text"]
# Called between the steps of a fit, which it stops by raising.
Tick = Callable[[], None]


def carry_on() -> None:
    """The tick of a fit that nobody will stop."""


@dataclass(frozen=True)
class Categories:
    """A text column as positions in `names`, with -1 where a value is missing."""

    names: Sequence[str]
    positions: Ints

    def __getitem__(self, rows: Ints | Bools) -> "Categories":
        return Categories(self.names, self.positions[rows])


# Numbers and booleans are floats, with NaN where a value is missing.
Column = Floats | Categories


@dataclass(frozen=True)
class Book:
    columns: Mapping[str, Column]
    kinds: Mapping[str, Kind]
    bad: Floats
    """1 for a bad outcome and 0 for a good one; a fit may soften these."""
    weights: Floats

    def __len__(self) -> int:
        return len(self.bad)

    @property
    def bad_rate(self) -> float:
        return float(np.average(self.bad, weights=self.weights))

    def take(self, rows: Ints | Bools) -> "Book":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Book(columns, self.kinds, self.bad[rows], self.weights[rows])

    def only(self, names: Sequence[str]) -> "Book":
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
