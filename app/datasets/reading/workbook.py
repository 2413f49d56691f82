"""Excel workbooks."""

import io
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import fastexcel
import polars as pl

from app.datasets import limits
from app.datasets.reading import layout, markers, numerals
from app.datasets.reading.options import ReadOptions
from app.datasets.reading.table import Cells, no_rows, unreadable
from app.resources.labels import folded
from app.risk.core import Notice, listed, named

_CELL = re.compile(rb"<(\w+:|)c(\s[^>]*|)(?<!/)>(.*?)</\1c>", re.DOTALL)
_ATTRIBUTE = re.compile(rb"""(\w+)=["']([^"']*)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]*)")
# An error, or a formula whose result is 0 or absent.
_SUSPECT = r"""\st=["']e["']|[</:]f(?:\s[^>]*/)?>\s*(?:<[\w:]+\s*/>|<[\w:]+>0?</|</)"""
_ELAPSED_TIME = re.compile(r"\[(?:h+|m+|s+)\]", re.IGNORECASE)
_BUILT_IN_ELAPSED_TIME = "46"


def read_workbook(content: bytes, options: ReadOptions) -> Cells:
    archive = zipfile.ZipFile(io.BytesIO(content))
    limits.check_decompressed(sum(part.file_size for part in archive.infolist()))
    if "xl/workbook.xml" not in archive.namelist():
        raise unreadable("This archive is not an xlsx workbook. Unpack it, or save it as xlsx.")
    book = fastexcel.read_excel(_with_plain_cells(archive))
    name, warnings = _choose_sheet(book, options)
    table = layout.find_table(_grid(book, name, options), options, is_delimited=False)
    return replace(table, warnings=warnings + table.warnings)


def _with_plain_cells(archive: zipfile.ZipFile) -> bytes:
    """The workbook with errors and uncalculated formulas as text, and durations as seconds.

    fastexcel would give an empty cell for the first two, and a day in 1900 for a duration.
    """
    durations = _duration_styles(archive)
    # Programs that cannot calculate store 0 or nothing, and ask Excel to do it on opening.
    is_stale = re.search(rb"fullCalcOnLoad=.(?:1|true)", archive.read("xl/workbook.xml"))

    def plain(cell: re.Match[bytes]) -> bytes:
        _, attributes, inside = cell.groups()
        given = dict(_ATTRIBUTE.findall(attributes))
        kind, value = given.get(b"t", b"n"), b"".join(_VALUE.findall(inside))
        is_placeholder = not value or (is_stale and value == b"0" and kind == b"n")
        if is_placeholder and kind != b"str" and _FORMULA.search(inside):
            kind, value = b"str", markers.UNCALCULATED.encode()
        elif kind == b"e":
            kind = b"str"
        elif kind == b"n" and value and given.get(b"s", b"0") in durations:
            value = b"%.3f" % (float(value) * 86_400)
        else:
            return cell[0]
        place = b' r="%s"' % given[b"r"] if b"r" in given else b""
        return b'<c%s t="%s"><v>%s</v></c>' % (place, kind, value)

    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for name in set(archive.namelist()):
            xml = archive.read(name)
            if name.endswith(".xml") and b"sheetData>" in xml and (durations or _may_hide(xml)):
                xml = _CELL.sub(plain, xml)
            copy.writestr(name, xml)
    return file.getvalue()


def _may_hide(xml: bytes) -> bool:
    return bool(pl.Series([xml]).cast(pl.String).str.contains(_SUSPECT).item())


def _duration_styles(archive: zipfile.ZipFile) -> set[bytes]:
    """The styles that show elapsed time, such as [h]:mm."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {_BUILT_IN_ELAPSED_TIME} | {
        format.get("numFmtId")
        for format in styles.iterfind("{*}numFmts/*")
        if _ELAPSED_TIME.search(format.get("formatCode", ""))
    }
    used = enumerate(styles.iterfind("{*}cellXfs/*"))
    return {b"%d" % index for index, style in used if style.get("numFmtId") in formats}


def _choose_sheet(book: fastexcel.ExcelReader, options: ReadOptions) -> tuple[str, list[Notice]]:
    names = book.sheet_names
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


def _grid(book: fastexcel.ExcelReader, name: str, options: ReadOptions) -> list[pl.Series]:
    """The sheet's columns as text."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        limits.check_shape(sheet.height - 1, sheet.width)
        return sheet.to_polars()

    # As text, numbers are rounded to nine decimals; as truth values, only true numbers are given.
    grid = []
    for text, number, truth in zip(load("string"), load("float"), load("boolean"), strict=True):
        is_number = truth.is_not_null() & ~text.is_in(["true", "false"])
        text = text.str.replace(r"^([0-9-]{10}) 00:00:00$|^1899-12-31 ([0-9:.]+)$", "${1}${2}")
        exact = numerals.spell(number, options.decimal)
        grid.append(exact.zip_with(is_number.fill_null(False), text))
    return grid
