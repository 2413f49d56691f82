"""Parquet, with its many types brought down to the few that analyses know."""

import os

import polars as pl

from app.datasets import limits
from app.datasets.reading.options import ReadOptions
from app.datasets.reading.table import Cells, row_numbers

# Polars otherwise panics at a zone such as +05:30. The times are stored as UTC in any case.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
_MOST_DIGITS = 38


def read_parquet(content: bytes, options: ReadOptions) -> Cells:
    scan = pl.scan_parquet(content)
    schema = scan.collect_schema()
    limits.check_shape(0, len(schema))
    n_rows = scan.select(pl.len()).collect().item()
    limits.check_shape(n_rows, len(schema))
    plain = [_plain(pl.nth(position), dtype) for position, dtype in enumerate(schema.dtypes())]
    problems = {
        position: f"Column {name!r} holds lists, objects, bytes or decimals of over "
        f"{_MOST_DIGITS} digits. Give each value its own column, and save decimals as doubles."
        for position, name in enumerate(schema)
        if plain[position] is None
    }
    unread = pl.repeat(None, n_rows, dtype=pl.String)
    wanted = [(unread if e is None else e).alias(str(i)) for i, e in enumerate(plain)]
    columns = [_narrowed(column) for column in scan.select(wanted).collect()]
    # A dictionary stores a text once, however many rows repeat it.
    texts = [column for column in columns if column.dtype == pl.String]
    limits.check_decompressed(sum(int(t.str.len_bytes().cast(pl.Int64).sum()) for t in texts))
    for position, column in enumerate(columns):
        if column.dtype.is_temporal() and (odd := _beyond_the_calendar(column)).any():
            row, name = odd.arg_true()[0] + 1, schema.names()[position]
            problems[position] = f"Row {row}, column {name!r} is not in the years 1 to 9999."
            columns[position] = column.set(odd, None)
    cells = Cells(schema.names(), columns, row_numbers(n_rows), problems=problems, is_typed=True)
    return cells.without(options.skip_rows)


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    if dtype.is_integer() or dtype in (pl.Boolean, pl.Date, pl.String):
        return column
    if isinstance(dtype, pl.Decimal) and dtype.precision > _MOST_DIGITS:
        return None
    if dtype.is_numeric() or dtype == pl.Null:
        return column.cast(pl.Float64)
    if isinstance(dtype, pl.Datetime):
        column = column.dt.convert_time_zone("UTC") if dtype.time_zone else column
        return column.dt.cast_time_unit("us")
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum, pl.Time) else None


def _beyond_the_calendar(times: pl.Series) -> pl.Series:
    return ~times.dt.year().is_between(1, 9999).fill_null(False) & times.is_not_null()


def _narrowed(column: pl.Series) -> pl.Series:
    if not column.dtype.is_integer():
        return column
    integers = column.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == column.null_count() else column.cast(pl.Float64)
