"""Excel workbooks."""

import io
import posixpath
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import fastexcel
import polars as pl

from app.datasets import limits
from app.datasets.reading import layout, numerals
from app.datasets.reading.options import ReadOptions
from app.datasets.reading.table import Cells, no_rows, unreadable
from app.resources.labels import folded
from app.risk.core import Notice, listed, named

# fastexcel gives an empty cell for an error, and for a formula that was never calculated.
_MAY_HAVE_ERRORS = r"""\st=["']e["']|[</:]f(?:\s[^>]*/)?>\s*(?:<[\w:]+\s*/>|<[\w:]+></|</)"""


def read_workbook(content: bytes, options: ReadOptions) -> Cells:
    archive = zipfile.ZipFile(io.BytesIO(content))
    limits.check_decompressed(sum(part.file_size for part in archive.infolist()))
    if "xl/workbook.xml" not in archive.namelist():
        raise unreadable("This archive is not an xlsx workbook. Unpack it, or save it as xlsx.")
    book = fastexcel.read_excel(content)
    parts = _sheet_parts(archive)
    name, warnings = _choose_sheet(book, list(parts), options)
    grid = _grid(book, name, options)
    for column, cells in _errors(archive.read(parts[name])).items():
        height = max(max(cells) + 1, *map(len, grid.values()), 0)
        limits.check_shape(height - 1, len(grid) + 1)
        grid.setdefault(column, pl.Series(dtype=pl.String))
        grid = {i: c.extend_constant(None, height - len(c)) for i, c in grid.items()}
        grid[column].scatter(list(cells), list(cells.values()))
    table = layout.find_table([grid[i] for i in sorted(grid)], options, is_delimited=False)
    return replace(table, warnings=warnings + table.warnings)


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Each worksheet's name, and the file in the archive that holds it."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {
        link.get("Id"): posixpath.join("xl", link.get("Target", "")).lstrip("/")
        for link in links
        if link.get("Type", "").endswith("/worksheet")
    }
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        sheet.get("name", ""): paths[link]
        for sheet in sheets
        for attribute, link in sheet.items()
        if attribute.endswith("}id") and link in paths
    }


def _choose_sheet(
    book: fastexcel.ExcelReader, names: list[str], options: ReadOptions
) -> tuple[str, list[Notice]]:
    if options.sheet is not None:
        if chosen := [name for name in names if folded(name) == folded(options.sheet)]:
            return chosen[0], []
        choices = named(names)
        raise unreadable(f"sheet: there is no sheet {options.sheet!r}; choose from {choices}.")
    if len(names) == 1:
        return names[0], []
    sizes = {}
    for name in names:
        sheet = book.load_sheet(name, header_row=None, dtypes="float")
        if sheet.visible == "visible" and sheet.height:
            limits.check_shape(sheet.height - 1, sheet.width)
            sizes[name] = (sum(column.count() for column in sheet.to_polars()), sheet.height)
    if not sizes:
        raise no_rows()
    best = max(sizes, key=sizes.__getitem__)
    message = (
        f"Read sheet {best!r}, which has the most numbers. To read another, upload again with "
        f"sheet set to one of {listed([repr(name) for name in sizes if name != best])}."
    )
    return best, [Notice(code="sheet_chosen", message=message)] if len(sizes) > 1 else []


def _grid(book: fastexcel.ExcelReader, name: str, options: ReadOptions) -> dict[int, pl.Series]:
    """The sheet's columns as text, by their position in it."""

    def load(dtype: fastexcel.DType) -> dict[int, pl.Series]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        limits.check_shape(sheet.height - 1, sheet.width)
        positions = [column.absolute_index for column in sheet.selected_columns]
        return dict(zip(positions, sheet.to_polars(), strict=True))

    # As text, numbers are rounded to nine decimals; as truth values, only true numbers are given.
    texts, floats, truths = load("string"), load("float"), load("boolean")
    grid = {}
    for position, text in texts.items():
        is_number = truths[position].is_not_null() & ~text.is_in(["true", "false"])
        text = text.str.replace(r"^([0-9-]{10}) 00:00:00$|^1899-12-31 ([0-9:.]+)$", "${1}${2}")
        exact = numerals.spell(floats[position], options.decimal)
        grid[position] = exact.zip_with(is_number.fill_null(False), text)
    return grid


def _errors(xml: bytes) -> dict[int, dict[int, str]]:
    """The errors in a sheet, by column and row, both counted from 0."""
    errors: dict[int, dict[int, str]] = {}
    if not pl.Series([xml]).cast(pl.String).str.contains(_MAY_HAVE_ERRORS).item():
        return errors
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            column = _column_index(cell.get("r", "")) if "r" in cell.attrib else column + 1
            value, kind = cell.findtext("{*}v"), cell.get("t")
            if kind == "e" or (not value and kind != "str" and cell.find("{*}f") is not None):
                errors.setdefault(column, {})[row] = value or "#UNCALCULATED!"
        element.clear()
    return errors


def _column_index(address: str) -> int:
    letters = reversed(address.rstrip("0123456789"))
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(letters)) - 1
