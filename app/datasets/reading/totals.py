"""Rows that add up other rows. Left in, a total would be the largest loss."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.datasets.reading.table import Cells, Reading
from app.risk.types import Bools, Floats, Ints

_WORD = (
    r"(?:(?:grand|sub)[ -]?)?totals?|totale?s?|totaal|totalt|sum|summe|summa|somme|suma|soma"
    r"|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|razem|итого|всего|合计|总计|小计|合計|합계"
    r"|average|avg|mean|mittelwert|moyenne"
)
_SAYS_TOTAL = rf"(?i)^\W*(?:{_WORD})\W*$"
# "Total SA" and "total loss" are data, so a phrase counts only if the arithmetic agrees.
_MENTIONS_TOTAL = rf"(?i)^\W*(?:{_WORD}|all|overall)\b|\b(?:{_WORD})\W*$"
_SAYS_STATISTIC = r"(?i)^\W*(?:min|max|minimum|maximum|median|count|sd|std|stdev)\W*$"
_LAST_ROWS = 10
# Shown values are rounded, and their total is not.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Totals:
    certain: list[int]
    """Row numbers."""
    doubts: dict[int, str]
    """A problem for each column, by position, in which a row may or may not be a total."""


def find_totals(cells: Cells, readings: list[Reading]) -> Totals:
    numbers = {i: r.values for i, r in enumerate(readings) if r.values.dtype.is_numeric()}
    if not numbers:
        return Totals([], {})
    texts = [reading.values for reading in readings if reading.values.dtype == pl.String]
    height = len(cells.rows)
    end = height - min(_LAST_ROWS, height // 4 + 1)
    labelled, labels = _labelled(texts)
    is_plain = labels.str.contains(_SAYS_TOTAL).to_numpy()
    is_total = _add_up(labelled, is_plain, list(numbers.values()))
    certain = labelled[is_total].tolist()
    # A label that recurs and never adds up is a category.
    suspects = labelled[is_plain & ~is_total & (labels.is_unique().to_numpy() | is_total.any())]
    statistics = [
        index
        for text in (texts if certain else [])
        for index in _where(text, text.tail(_LAST_ROWS).str.contains(_SAYS_STATISTIC))
        if index > certain[-1]
    ]
    doubts = {}
    for position, values in numbers.items():
        for index in [*suspects[-_LAST_ROWS:].tolist(), *statistics]:
            is_last = index >= end or index in statistics
            if values[index] is not None and (is_last or values[index] == values.max()):
                doubts[position] = _doubt(cells, index, position, "is labelled as a summary")
        index = _unlabelled_sum(values)
        if index is None or index in certain:
            continue
        if any(r.values.null_count() == 1 and r.values[index] is None for r in readings):
            certain.append(index)
        else:
            doubts[position] = _doubt(cells, index, position, "is the sum of the other rows")
    return Totals(cells.rows.gather(sorted(certain)).to_list() if certain else [], doubts)


def _where(column: pl.Series, in_tail: pl.Series) -> list[int]:
    return (in_tail.arg_true() + len(column) - len(in_tail)).to_list()


def _doubt(cells: Cells, index: int, position: int, why: str) -> str:
    row = cells.rows[index]
    return (
        f"Row {row}, column {cells.names[position]!r} {why}, so it may not be an observation. "
        f"Upload again with skip_rows={row} to leave it out, or totals=keep to keep it."
    )


def _labelled(texts: list[pl.Series]) -> tuple[Ints, pl.Series]:
    """The rows that mention a total, in order, and their labels."""
    found = [pl.DataFrame(schema={"row": pl.Int64, "label": pl.String})]
    for text in texts:
        labels = text.unique()
        if len(labels := labels.filter(labels.str.contains(_MENTIONS_TOTAL))):
            rows = text.is_in(labels.to_list()).arg_true().cast(pl.Int64)
            # What stands on most rows is a kind of record, as in "measure: total".
            if 3 * len(rows) <= 2 * len(text):
                found.append(pl.DataFrame({"row": rows, "label": text.gather(rows)}))
    table = pl.concat(found).unique("row", keep="first").sort("row")
    return table["row"].to_numpy(), table["label"]


def _add_up(rows: Ints, is_plain: Bools, columns: list[pl.Series]) -> Bools:
    """Which rows hold the sum of the group beside them, or the sum or mean of all the data."""
    of_all, of_group, is_filled = np.zeros((3, len(rows)), dtype=bool)
    repeats = np.ones(len(rows), dtype=bool)
    for column in columns if len(rows) else []:
        values = column.cast(pl.Float64).to_numpy(writable=True)
        claimed = values[rows]
        values[rows] = np.nan
        data, terms = values[np.isfinite(values)], np.nan_to_num(values)
        edges = np.r_[0, rows]
        with np.errstate(all="ignore"):
            sums = np.add.reduceat(terms, edges)
            # One term proves nothing: a year or a flag equals its neighbour all the time.
            is_sum = np.add.reduceat(terms != 0, edges, dtype=np.int64) > 1
            above, below = _close(claimed, sums[:-1]), _close(claimed, sums[1:])
            of_group |= (above & is_sum[:-1]) | (below & is_sum[1:])
            repeats &= above | np.isnan(claimed)
            if np.count_nonzero(data) > 1:
                of_all |= _close(claimed, data.sum(), np.where(is_plain, 10, 1) * _TOLERANCE)
                is_last = rows >= len(column) - _LAST_ROWS
                varies = np.ptp(data) > 100 * _TOLERANCE * abs(data.mean())
                of_all |= _close(claimed, data.mean()) & is_plain & is_last & varies
        is_filled |= np.isfinite(claimed)
    # A category agrees with a group here and there by chance; subtotals nearly always do.
    has_subtotals = of_group.any() and (of_group | of_all | repeats).mean() > 0.7
    return np.asarray(of_all | (of_group | (repeats & is_filled)) & has_subtotals)


def _close(
    claimed: Floats, actual: Floats | float, tolerance: Floats | float = _TOLERANCE
) -> Bools:
    return np.asarray(np.abs(claimed - actual) <= tolerance * np.abs(claimed))


def _unlabelled_sum(column: pl.Series) -> int | None:
    """The row of an extreme value at either end that is the sum of three or more others."""
    for index in {column.arg_max(), column.arg_min()}:
        if index is None or 0 < index < len(column) - min(_LAST_ROWS, len(column) // 4 + 1):
            continue
        others = (column.head(index) if index else column.slice(1)).cast(pl.Float64)
        is_close = abs(float(others.sum()) - column[index]) < _TOLERANCE * abs(column[index])
        # Small whole numbers add up by chance.
        if (
            is_close
            and (others != 0).sum() >= 3
            and (column.dtype.is_float() or abs(column[index]) > 20)
        ):
            return index
    return None
