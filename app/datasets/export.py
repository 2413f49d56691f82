"""Tables as files: Parquet, and CSV that is safe in a spreadsheet and uploads as the same table."""

from collections.abc import Iterator
from typing import IO

import polars as pl

from app.datasets.reading import ReadOptions, layout, markers
from app.datasets.reading.columns import read_columns
from app.datasets.reading.table import Cells, row_numbers

_CELLS_PER_PIECE = 500_000


def write_parquet(table: pl.DataFrame | pl.LazyFrame, file: IO[bytes]) -> None:
    table.lazy().sink_parquet(file, compression="lz4")
    file.seek(0)


def to_csv(table: pl.DataFrame) -> bytes:
    return b"".join(csv_pieces(table))


def csv_pieces(table: pl.DataFrame) -> Iterator[bytes]:
    names = [_name(name) for name in table.columns]
    columns = [column.alias("") for column in table]
    columns = [_text(column) if column.dtype == pl.String else column for column in columns]
    safe = pl.DataFrame(dict(zip(names, columns, strict=True)))
    texts = [pl.Series(names, dtype=pl.String), *(c for c in columns if c.dtype == pl.String)]
    has_delimiters = any(text.str.contains("[\t;|]").any() for text in texts)
    # A row with nothing in it would be taken for an empty line.
    has_empty_row = safe.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    step = _CELLS_PER_PIECE // safe.width + 1
    for start in range(0, max(safe.height, 1), step):
        piece = safe.slice(start, step).write_csv(
            include_header=start == 0,
            null_value="N/A" if has_empty_row else "",
            quote_style="non_numeric" if has_delimiters else "necessary",
        )
        yield piece.encode()


def _name(name: str) -> str:
    is_plain = layout.is_label(name) and not name.startswith(tuple("'=+-@\t\r"))
    return name if is_plain else f"'{name}"


def _text(cells: pl.Series) -> pl.Series:
    """Text that would come back as something else, such as "1" or "NA", is marked throughout."""
    escaped = markers.escaped(cells)
    (again,) = read_columns(Cells([""], [escaped], row_numbers(len(cells))), ReadOptions())
    return escaped if again.values.equals(cells, check_dtypes=True) else "'" + cells
