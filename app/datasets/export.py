"""Tables as CSV that is safe to open in a spreadsheet."""

import polars as pl


def _as_text(cells: pl.Series) -> pl.Series:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    return cells.str.replace(r"^([=+\-@\t\r])", "'$1")


def to_csv(table: pl.DataFrame) -> bytes:
    names = _as_text(pl.Series(table.columns, dtype=pl.String))
    columns = [_as_text(column) if column.dtype == pl.String else column for column in table]
    safe = pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
    return safe.write_csv().encode()
