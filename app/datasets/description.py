"""What is known about a dataset without reading it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app.risk.types import InputError, Notice, Result

ColumnType = Literal["number", "text", "boolean", "timestamp"]


class Column(Result):
    name: str
    type: ColumnType
    n_missing: int
    problem: str | None = Field(None, description="Why no analysis may use this column.")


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
        found = [column for column in self.columns if column.name == name] or [
            column for column in self.columns if _folded(column.name) == _folded(name)
        ]
        if len(found) != 1:
            names = ", ".join(repr(column.name) for column in self.columns[:30])
            raise InputError("unknown_column", f"There is no column {name!r}; choose from {names}.")
        (column,) = found
        if column.problem:
            raise InputError("unreadable_column", column.problem)
        if types and column.type not in types:
            raise InputError(
                "wrong_column_type",
                f"Column {column.name!r} holds {column.type} values; choose a {types[0]} column.",
            )
        return column


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()
