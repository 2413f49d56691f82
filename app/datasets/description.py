"""What is known about a dataset without reading it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import polars as pl
from pydantic import Field

from app.datasets.file_rows import Steps
from app.datasets.samples import SAMPLE_IDS
from app.resources.labels import folded
from app.risk.core import InputError, Notice, Result, named

ColumnType = Literal["number", "text", "boolean", "timestamp"]


class DatasetColumn(Result):
    name: str
    type: ColumnType
    n_missing: int
    problem: str | None = Field(None, description="Why no analysis may use this column.")
    why_text: str | None = Field(None, description="The first cell that is not a number.")


class Contents(Result):
    """The part of a description that comes from reading the table."""

    n_rows: int
    columns: list[DatasetColumn]
    warnings: list[Notice]
    row_steps: Steps | None = None


class DatasetSummary(Result):
    id: str
    name: str | None = None
    tags: dict[str, str] = Field({})
    summary: str
    n_rows: int
    sha256: str
    n_bytes: int
    warnings: list[Notice]
    created_at: datetime | None = None

    @property
    def title(self) -> str:
        """What a page calls it. A sample's name is a whole sentence."""
        return self.id if self.id in SAMPLE_IDS else self.name or f"Table {self.id[-6:]}"


class Dataset(DatasetSummary):
    columns: list[DatasetColumn]

    def column(self, name: str, *types: ColumnType) -> DatasetColumn:
        """The column that a caller means by `name`, if it is fit to use as one of `types`."""
        return find_column(self.columns, name, types)


def find_column(
    columns: Sequence[DatasetColumn], name: str, types: Sequence[ColumnType]
) -> DatasetColumn:
    found = [column for column in columns if column.name == name] or [
        column for column in columns if folded(column.name) == folded(name)
    ]
    if len(found) != 1:
        names = named((column.name for column in columns), 30)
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
