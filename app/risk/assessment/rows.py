"""How a table's rows are known to the person who sent it."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from app.risk.core import Ints

RowName = Callable[[int], str]


@dataclass(frozen=True)
class RowLabels:
    """Both are by position in the dataset."""

    file_rows: Ints | None = None
    ids: pl.Series | None = None

    def file_row(self, position: int) -> int | None:
        return None if self.file_rows is None else int(self.file_rows[position])

    def id(self, position: int) -> int | str | None:
        cell = None if self.ids is None else self.ids[int(position)]
        if isinstance(cell, float) and cell.is_integer():
            return int(cell)
        return cell if cell is None or isinstance(cell, int) else str(cell)

    def name(self, position: int) -> str:
        row = self.file_row(position)
        return f"row {position} (from 0)" if row is None else f"row {row} of the file"
