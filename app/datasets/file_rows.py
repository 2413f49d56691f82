"""Which row of its file each row of a table came from, past titles, blanks and totals."""

import numpy as np
import polars as pl

from app.risk.core import Ints

Steps = list[tuple[int, int]]
"""Runs of equal steps from one row's number to the next, each with its length."""

_MOST_RUNS = 10_000


def as_steps(numbers: pl.Series) -> Steps | None:
    """None for a file with so many irregular gaps that they would weigh on every look-up."""
    runs = numbers.diff().fill_null(numbers[0]).rle().struct.unnest()
    return runs.select("value", "len").rows() if runs.height <= _MOST_RUNS else None


def as_numbers(steps: Steps) -> Ints:
    sizes, lengths = np.array(steps).T
    return np.repeat(sizes, lengths).cumsum()
