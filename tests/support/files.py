"""Small files in each format."""

import io

import polars as pl
import pytest
import xlsxwriter

from app.datasets.reading import ReadOptions, read_table
from app.risk.core import InputError


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(content, ReadOptions(**options))


def values(content, **options):
    """Every column's values, each of which must be fit to use."""
    table = read(content, **options)
    return {column.name: table.column(column.name).to_list() for column in table.columns}


def codes(content, **options):
    return [warning.code for warning in read(content, **options).warnings]


def refusal(content, column=None, **options):
    """Why the file, or its column as numbers, cannot be used."""
    with pytest.raises(InputError) as caught:
        read(content, **options).column(column, "number")
    assert caught.value.code != "unknown_column"
    return caught.value.detail


def parquet(columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


def workbook(**sheets):
    """Each sheet is a list of rows; a tuple is a formula with its stored result."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for r, row in enumerate(rows):
                for c, cell in enumerate(row):
                    if isinstance(cell, tuple):
                        sheet.write_formula(r, c, cell[0], None, cell[1])
                    else:
                        sheet.write(r, c, cell)
    return file.getvalue()
