"""Dates that came as text, as they do from a frame that was read without parsing them."""

import polars as pl

from app.datasets.reading import dates
from app.risk.core import InputError


def as_dates(
    name: str,
    column: pl.Series,
    *,
    must_be_clear: bool,
    way_out: str = "name a `split` without them",
) -> pl.Series:
    """The column as it is, unless it is text and all its cells are dates."""
    cells = column.drop_nulls()
    if column.dtype != pl.String or cells.is_empty() or not dates.is_date(cells[0]):
        return column
    readings = (dates.parse(column, order) for order in dates.orders(cells))
    whole = [times for times in readings if times.null_count() == column.null_count()]
    if whole and all(times.equals(whole[0]) for times in whole):
        return whole[0]
    if whole and must_be_clear:
        raise InputError(
            "ambiguous_dates",
            f"Column {name!r} holds dates as text, such as {cells[0]!r}, which do not show whether "
            f"the day or the month comes first. Send them as dates, or {way_out}.",
        )
    return column
