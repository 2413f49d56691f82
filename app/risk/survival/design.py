"""Turn named columns into the standardised matrix that the regression works on."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from pydantic import Field

from app.risk.core import Column, Floats, InputError, Result

MAX_TERMS = 200
MAX_CELLS = 100_000_000


class SurvivalFeature(Result):
    """A number, or a category whose first level is the reference for the others."""

    name: str
    levels: list[str] | None = None
    span: tuple[float, float] | None = Field(None, description="A number's least and greatest.")

    def terms(self) -> list[str]:
        if self.levels is None:
            return [self.name]
        return [f"{self.name}={level}" for level in self.levels[1:]]


def observed(column: Column) -> tuple[SurvivalFeature, Column]:
    """The feature, and its column without the levels that no row has."""
    name, values = column.name, column.values
    if column.levels is None:
        return SurvivalFeature(name=name, span=(values.min(), values.max())), column
    seen = np.bincount(column.codes) > 0
    levels = list(compress(column.levels, seen))
    if len(levels) == 1:
        raise constant_feature(name)
    renumbered = Column(name, (seen.cumsum() - 1.0)[column.codes], levels)
    return SurvivalFeature(name=name, levels=levels), renumbered


def expand(columns: Sequence[Column]) -> Floats:
    """A row for each term and a column for each of the table's rows; text becomes indicators."""
    counts, n = [column.width - bool(column.levels) for column in columns], len(columns[0].values)
    if sum(counts) > MAX_TERMS or sum(counts) * n > MAX_CELLS:
        widest = max(columns, key=lambda column: column.width)
        raise InputError(
            "too_many_terms",
            f"features: these need {sum(counts):,} coefficients ({max(counts):,} for "
            f"{widest.name!r}) on {n:,} rows. The limits are {MAX_TERMS} "
            f"coefficients and {MAX_CELLS:,} coefficients times rows; leave out identifiers or "
            "merge levels.",
        )
    return np.array([term for c in columns for term in c.encoded(with_reference=True)], float)


def standardise(terms: Floats, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Give each term mean 0 and SD 1, in place, and return its former mean and SD."""
    means, sds = np.empty(len(terms)), np.empty(len(terms))
    for index, term in enumerate(terms):
        low, high = term.min(), term.max()
        if low == high:
            raise constant_feature(names[index])
        if high - low < 1e-100:
            detail = f"features: {names[index]!r} varies by less than 1e-100; change its unit."
            raise InputError("values_out_of_range", detail)
        means[index] = term.mean()
        term -= means[index]
        sds[index] = np.sqrt(term @ term / len(term))
        term /= sds[index]
    return means, sds


def constant_feature(name: str) -> InputError:
    return InputError(
        "constant_feature",
        f"features: {name!r} is the same in all the rows that are at risk together, so its "
        "effect cannot be estimated. Leave it out.",
    )
