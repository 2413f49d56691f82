"""What is known about a dataset without reading it."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import polars as pl
from pydantic import Field

from app.risk.types import InputError, Notice, Result

ColumnType = Literal["number", "text", "boolean", "timestamp"]


class Column(Result):
    name: str
    type: ColumnType
    n_missing: int
    problem: str | None = Field(None, description="Why no analysis may use this column.")
    why_text: str | None = Field(None, description="The first cell that is not a number.")


class Contents(Result):
    """The part of a description that comes from reading the table."""

    n_rows: int
    columns: list[Column]
    warnings: list[Notice]


class Dataset(Result):
    id: str
    name: str | None = None
    n_rows: int
    columns: list[Column]
    sha256: str
    n_bytes: int
    warnings: list[Notice]
    created_at: datetime | None = None

    def column(self, name: str, *types: ColumnType) -> Column:
        """The column that a caller means by `name`, if it is fit to use as one of `types`."""
        return find_column(self.columns, name, types)


def find_column(columns: Sequence[Column], name: str, types: Sequence[ColumnType]) -> Column:
    found = [column for column in columns if column.name == name] or [
        column for column in columns if folded(column.name) == folded(name)
    ]
    if len(found) != 1:
        names = ", ".join(repr(column.name) for column in columns[:30])
        raise InputError("unknown_column", f"There is no column {name!r}; choose from {names}.")
    (column,) = found
    if column.problem:
        raise InputError("unreadable_column", column.problem)
    if types and column.type not in types:
        detail = f"Column {column.name!r} holds {column.type} values; choose a {types[0]} column."
        if "number" in types and column.why_text:
            detail += f" {column.why_text}"
        raise InputError("wrong_column_type", detail)
    return column


def column_type(dtype: pl.DataType) -> ColumnType:
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "timestamp"
    return "boolean" if dtype == pl.Boolean else "text"


def folded(name: str) -> str:
    """A name without the spacing, letter case and Unicode form that nobody means by it."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()
