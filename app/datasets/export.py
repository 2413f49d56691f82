"""Tables as files: Parquet, and CSV that is safe in a spreadsheet and uploads as the same table."""

import functools
import io
import operator
from collections.abc import Iterable, Sequence
from typing import IO, Self

import polars as pl
from pydantic import BaseModel

from app.datasets.reading import ReadOptions, layout, markers
from app.datasets.reading.columns import read_columns
from app.datasets.reading.table import Cells, row_numbers

# A row group is the least that can be read, so a wide table gets shorter ones than usual.
_CELLS_PER_GROUP, _FEWEST_ROWS_PER_GROUP, _WIDE = 4_000_000, 2000, 32


def write_parquet(table: pl.DataFrame | pl.LazyFrame, file: IO[bytes]) -> None:
    width = len(table.collect_schema())
    rows = max(_CELLS_PER_GROUP // width, _FEWEST_ROWS_PER_GROUP) if width > _WIDE else None
    table.lazy().sink_parquet(file, compression="lz4", row_group_size=rows)
    file.seek(0)


class CsvStyle(BaseModel):
    """What the whole table decides about how each piece of it is written."""

    marked: set[int]
    has_delimiters: bool
    has_empty_row: bool

    @classmethod
    def of(
        cls, names: Sequence[str], texts: Iterable[tuple[int, pl.Series]], has_empty_row: bool
    ) -> Self:
        """`texts` gives each column of text with its position."""
        marked, has_delimiters = set(), _has_delimiters(pl.Series(names, dtype=pl.String))
        for place, cells in texts:
            has_delimiters |= _has_delimiters(cells)
            marked |= set() if _comes_back(cells) else {place}
        return cls(marked=marked, has_delimiters=has_delimiters, has_empty_row=has_empty_row)

    def write(self, names: Sequence[str], columns: Sequence[pl.Series], *, header: bool) -> bytes:
        safe = {
            _name(name): "'" + cells if place in self.marked else _escaped(cells)
            for place, (name, cells) in enumerate(zip(names, columns, strict=True))
        }
        pl.DataFrame(safe).write_csv(
            piece := io.BytesIO(),
            include_header=header,
            # A row with nothing in it would be taken for an empty line.
            null_value="N/A" if self.has_empty_row else "",
            quote_style="non_numeric" if self.has_delimiters else "necessary",
        )
        return piece.getvalue()


def to_csv(table: pl.DataFrame) -> bytes:
    columns = [column.alias("") for column in table]
    texts = (each for each in enumerate(columns) if each[1].dtype == pl.String)
    style = CsvStyle.of(table.columns, texts, any_row_is_empty(columns))
    return style.write(table.columns, columns, header=True)


def any_row_is_empty(columns: Iterable[pl.Series]) -> bool:
    return bool(functools.reduce(operator.and_, (column.is_null() for column in columns)).any())


def _name(name: str) -> str:
    is_plain = layout.is_label(name) and not name.startswith(tuple("'=+-@\t\r"))
    return name if is_plain else f"'{name}"


def _has_delimiters(cells: pl.Series) -> bool:
    return bool(cells.str.contains("[\t;|]").any())


def _escaped(cells: pl.Series) -> pl.Series:
    return markers.escaped(cells) if cells.dtype == pl.String else cells


def _comes_back(cells: pl.Series) -> bool:
    """Text that would come back as something else, such as "1" or "NA", is marked throughout."""
    (again,) = read_columns(Cells([""], [_escaped(cells)], row_numbers(len(cells))), ReadOptions())
    return again.values.equals(cells, check_dtypes=True)
