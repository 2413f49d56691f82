"""The steps of reading, in order: cells, names, types, totals."""

import re
import unicodedata
from dataclasses import replace

import polars as pl

from app.datasets.description import DatasetColumn, column_type
from app.datasets.file_rows import as_steps
from app.datasets.limits import MAX_NAME_LENGTH
from app.datasets.reading.columns import read_columns
from app.datasets.reading.formats import read_cells
from app.datasets.reading.options import ReadOptions
from app.datasets.reading.table import Cells, Reading, Table, no_rows, quoted, unreadable
from app.datasets.reading.totals import find_totals
from app.resources.labels import folded
from app.risk.core import InputError, Notice, listed, named

_MOST_WARNINGS = 50


def read_table(content: bytes, options: ReadOptions | None = None) -> Table:
    """Read CSV, TSV, Parquet, xlsx, JSON records or JSON Lines.

    A file that cannot be read raises `InputError`; a column that cannot has a `problem`.
    """
    options = options or ReadOptions()
    cells = _named(read_cells(content, options))
    known = {folded(name) for name in cells.names}
    if unknown := [name for name in options.text + options.numbers if folded(name) not in known]:
        choices = named(cells.names)
        raise InputError("unknown_column", f"There is no column {unknown[0]!r}; see {choices}.")
    readings = _read(cells, options)
    if options.totals == "drop":
        totals = find_totals(cells, readings)
        if totals.certain:
            message = (
                f"Left out as a total of other rows: row {listed(totals.certain)}. "
                "If that is wrong, upload again with totals=keep."
            )
            warnings = [*cells.warnings, Notice(code="totals_skipped", message=message)]
            cells = replace(cells.without(totals.certain), warnings=warnings)
            # A total's label may have been all that kept a column from being numbers or dates.
            readings = _read(cells, options)
        for position, doubt in totals.doubts.items():
            readings[position] = replace(readings[position], problem=doubt)
    return _table(cells, readings)


def _read(cells: Cells, options: ReadOptions) -> list[Reading]:
    if cells.rows.is_empty() or not cells.columns:
        raise no_rows()
    return read_columns(cells, options)


def _named(cells: Cells) -> Cells:
    """Give every column a tidy name of its own."""
    names: dict[str, None] = {}
    warnings = list(cells.warnings)
    for position, given in enumerate(cells.names, 1):
        if len(given) > MAX_NAME_LENGTH:
            raise unreadable(
                f"Column {position}'s name {quoted(given)} is over {MAX_NAME_LENGTH:,} characters. "
                "Shorten it, or set header_row or delimiter."
            )
        tidy = re.sub(r"[\s\x00-\x1f\ufeff]+", " ", unicodedata.normalize("NFC", given)).strip()
        name = wanted = tidy or f"column_{position}"
        while name in names:
            name += f"_{position}"
        if name != wanted:
            message = f"Column {position} repeats the name {wanted!r}, and is called {name!r}."
            warnings.append(Notice(code="duplicate_name", message=message))
        names[name] = None
    columns = [column.alias("") for column in cells.columns]
    return replace(cells, names=list(names), columns=columns, warnings=warnings)


def _table(cells: Cells, readings: list[Reading]) -> Table:
    by_name = dict(zip(cells.names, readings, strict=True))
    columns = [
        DatasetColumn(
            name=name,
            type=column_type(reading.values.dtype),
            n_missing=reading.values.null_count(),
            problem=reading.problem,
            why_text=reading.why_text,
        )
        for name, reading in by_name.items()
    ]
    warnings = [
        *cells.warnings,
        *(Notice(code="unreadable_column", message=r.problem) for r in readings if r.problem),
        *(reading.warning for reading in readings if reading.warning),
    ]
    frame = pl.DataFrame({name: reading.values for name, reading in by_name.items()})
    return Table(frame, columns, warnings[:_MOST_WARNINGS], as_steps(cells.rows))
