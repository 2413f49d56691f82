"""Find the table in a grid of text: under titles, between empty rows and above footnotes."""

import re
from dataclasses import replace
from itertools import pairwise

import polars as pl

from app.datasets.reading import dates, markers, numerals
from app.datasets.reading.options import ReadOptions
from app.datasets.reading.table import Cells, no_rows, quoted, row_numbers, unreadable
from app.risk.core import Notice, listed

HEAD_ROWS = 100
_MOST_NOTES = 10
_COMMENT = re.compile(r"#\s|#$|sep=|```|.*:$")

_Row = list[str]


def is_value(cell: str) -> bool:
    """Whether a cell is data, as opposed to something that could name a column."""
    return numerals.is_number(cell) or dates.is_date(cell) or cell.lower() in ("true", "false")


def is_label(cell: str) -> bool:
    return not (
        cell in markers.MISSING_AMONG_VALUES
        or is_value(cell)
        or re.match(markers.SPREADSHEET_ERROR, cell)
    )


def find_table(grid: list[pl.Series], options: ReadOptions, *, is_delimited: bool) -> Cells:
    if not grid:
        raise no_rows()
    cells = Cells([], grid, row_numbers(len(grid[0]))).without(options.skip_rows)
    cells = cells.without(_empty_rows(cells))
    if cells.rows.is_empty():
        raise no_rows()
    head = _rows(cells, slice(HEAD_ROWS))
    header_row = first_row = options.header_row or 0
    warnings = []
    if options.header_row is None:
        columns = _value_columns(head)
        data_row = _first_data_row(head, columns)
        header_row = _header_row(head, columns, data_row, _prose_rows(cells))
        first_row = header_row or _first_without_labels(head, data_row or 0)
        if titles := [number for number in head if number < first_row]:
            message = (
                f"Left out as a title: row {listed(titles)} ({quoted(_text(head[titles[0]]))}). "
                "If that is wrong, upload again with header_row."
            )
            warnings.append(Notice(code="title_skipped", message=message))
        if not header_row:
            message = (
                f"Row {first_row} looks like data, so columns are named column_1 and so on. "
                f"If it holds their names, upload again with header_row={first_row}."
            )
            warnings.append(Notice(code="no_header", message=message))
    start = int((cells.rows < first_row).sum())
    names = [""] * len(grid)
    if header_row:
        if header_row not in cells.rows:
            raise unreadable(
                f"header_row: row {header_row} is empty; name the row of column names."
            )
        (names,) = _rows(cells, slice(start, start + 1)).values()
        start += 1
    cells = Cells(names, [column[start:] for column in cells.columns], cells.rows[start:], warnings)
    cells = _without_unused_columns(_without_footnotes(cells))
    if cells.rows.is_empty():
        raise no_rows()
    if is_delimited and header_row:
        _require_names(cells, header_row)
    return replace(cells, names=[name.removeprefix("'") for name in cells.names])


def _rows(cells: Cells, which: slice) -> dict[int, _Row]:
    columns = [column[which].to_list() for column in cells.columns]
    return {
        number: [(cell or "").strip() for cell in row]
        for number, *row in zip(cells.rows[which], *columns, strict=True)
    }


def _text(row: _Row) -> str:
    return " ".join(filter(None, row))


def _filled(row: _Row) -> int:
    return sum(map(bool, row))


def _is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.contains(r"^\s*$").fill_null(True)


def _empty_rows(cells: Cells) -> pl.Series:
    # Blanks sort before "!". That clears nearly every row at its first cell, and cheaply.
    empty = (cells.columns[0] < "!").fill_null(True).arg_true()
    if len(cells.columns) == 1:
        # A lone "" is how pandas and R write a missing value, as opposed to an empty line.
        empty = empty.filter(cells.columns[0].gather(empty).ne_missing(""))
    for column in cells.columns:
        if empty.is_empty():
            break
        empty = empty.filter(_is_blank(column.gather(empty)))
    return cells.rows.gather(empty)


def _value_columns(head: dict[int, _Row]) -> list[int]:
    """The columns that hold numbers, dates or truth values, judged well below any title."""
    body = list(head.values())[len(head) // 2 :][-12:]
    counts = [
        (sum(map(is_value, column)), sum(map(is_label, column)))
        for column in zip(*body, strict=True)
    ]
    return [index for index, (values, labels) in enumerate(counts) if values >= max(labels, 1)]


def _counts_up(cells: _Row) -> bool:
    """Years in even steps, or the 0, 1, 2 that pandas gives to columns without names."""
    if len(cells) < 2 or not all(re.fullmatch("[0-9]{1,4}", cell) for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    steps = {after - before for before, after in pairwise(numbers)}
    if 1900 <= min(numbers) <= max(numbers) <= 2100:
        return steps == {1} or (len(cells) > 2 and steps in ({-1}, {2}, {5}, {10}))
    return numbers[0] == 0 and len(cells) > 2 and steps == {1}


def _prose_rows(cells: Cells) -> set[int]:
    """The first rows in which a space follows the delimiter, as it does a comma in a title."""
    second = cells.columns[1].head(_MOST_NOTES).to_list() if len(cells.columns) > 1 else []
    return {cells.rows[index] for index, cell in enumerate(second) if cell and cell[0] == " "}


def _first_without_labels(head: dict[int, _Row], number: int) -> int:
    """Where there is no header, rows of missing values just above the data are data too."""
    while number - 1 in head and not any(map(is_label, head[number - 1])):
        number -= 1
    return number


def _first_data_row(head: dict[int, _Row], columns: list[int]) -> int | None:
    usual = sorted(map(_filled, head.values()))[len(head) // 2]
    start = _after_details(head, columns)
    for number, row in head.items():
        cells = [row[index] for index in columns]
        if (
            number > start
            and any(map(is_value, cells))
            and not any(map(is_label, cells))
            and 2 * _filled(row) > usual
            and not (_COMMENT.match(row[0]) or _counts_up(cells))
        ):
            return number
    return None


def _after_details(head: dict[int, _Row], columns: list[int]) -> int:
    """The first row of labels, if an empty row parts it from details such as "Year,2024"."""
    for number, row in list(head.items())[:_MOST_NOTES]:
        if columns and all(is_label(row[index]) for index in columns):
            return number if number - 1 not in head and _filled(row) > 1 else 0
    return 0


def _header_row(head: dict[int, _Row], columns: list[int], end: int | None, prose: set[int]) -> int:
    """The row above the data that names the most columns, or 0 if there is none."""
    above = {number: row for number, row in head.items() if end is None or number < end}
    width = max(_filled(row) for number, row in head.items() if number >= (end or 0))
    if not columns:
        # All is text, so only a title's narrowness sets it apart.
        wide = (n for n, row in head.items() if 2 * _filled(row) > width and "sep=" not in row[0])
        return next(wide, min(head))

    def merit(number: int) -> tuple[int, ...]:
        row, has_gap = above[number], not any(head.get(number + 1, []))
        cells = [row[index] for index in columns]
        named = len(cells) if _counts_up(cells) else sum(map(is_label, cells))
        is_aside = has_gap or bool(_COMMENT.match(row[0]))
        nearness = 0
        if width == 1:
            # Over one column a title is as wide as the header, but it is a phrase or further off.
            below = above.get(number + 1, ["0"])[0]
            is_aside |= " " in row[0] and is_label(below) and not re.search(r"\b\d|^[(\[]", below)
            nearness = number if has_gap else 0
        return named, 2 * _filled(row) > width, not is_aside, number not in prose, nearness

    best = max(above, key=merit, default=0)
    return best if best and merit(best)[0] else 0


def _without_footnotes(cells: Cells) -> Cells:
    """Leave out lone remarks that an empty row sets apart from the end of the table."""
    tail = _rows(cells, slice(-_MOST_NOTES - 1, None))
    notes: list[int] = []
    for before, number in reversed(list(pairwise(tail))):
        row = tail[number]
        if _filled(row) > 1 or not is_label(row[0]) or _filled(cells.names) < 2:
            break
        if number > before + 1 or row[0] == "```":
            notes = [later for later in tail if later >= number]
    if not notes:
        return cells
    message = f"Left out as a footnote: row {listed(notes)} ({quoted(_text(tail[notes[0]]))})."
    warnings = [*cells.warnings, Notice(code="footnote_skipped", message=message)]
    return replace(cells.without(notes), warnings=warnings)


def _without_unused_columns(cells: Cells) -> Cells:
    used = [
        (name, column)
        for name, column in zip(cells.names, cells.columns, strict=True)
        if name or not _is_blank(column).all()
    ]
    return replace(cells, names=[name for name, _ in used], columns=[column for _, column in used])


def _require_names(cells: Cells, header_row: int) -> None:
    """A cell beyond the last name means that a delimiter has cut a value in two."""
    if cells.names and not cells.names[-1]:
        row = cells.rows.filter(~_is_blank(cells.columns[-1]))[0]
        raise unreadable(
            f"Row {row} has more cells than row {header_row} has names. Name every column and "
            "put quotes around cells such as 1,234.5, or set delimiter, header_row or skip_rows."
        )
