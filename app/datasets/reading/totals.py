"""Rows that add up other rows. Left in, a total would be the largest loss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from app.datasets.reading.table import Cells, Reading
from app.risk.core import Bools, Floats, Ints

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
_NEARLY_ALL = 0.7
# Shown values are rounded, and their total is not.
_TOLERANCE = 1e-3
# Among fewer rows, the last one lacks a label and is the largest by chance.
_MANY_ROWS = 20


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
    labelled, labels = _labelled(texts)
    is_plain = labels.str.contains(_SAYS_TOTAL).to_numpy()
    is_total = _add_up(labelled, is_plain, list(numbers.values()))
    certain = labelled[is_total].tolist()
    # A label that recurs and never adds up is a category.
    is_suspect = ~is_total & (labels.is_unique().to_numpy() | is_total.any())
    statistics = _statistics(texts, certain)
    certain += _unlabelled_subtotals(readings, list(numbers.values()))
    lone_gaps = {r.values.is_null().arg_max() for r in readings if r.values.null_count() == 1}
    doubts: dict[int, tuple[list[int], str]] = {}
    for position, column in numbers.items():
        values = column.clone().scatter(certain, None) if certain else column
        summaries = statistics + [
            index
            for index in labelled[is_suspect & is_plain][-_LAST_ROWS:].tolist()
            if _is_near_end(index, height) or values[index] == values.max()
        ]
        if summaries := sorted({index for index in summaries if values[index] is not None}):
            doubts[position] = summaries, "is labelled as a summary"
        for index, others in _extremes_at_ends(values):
            if _is_sum(values[index], others):
                if index in lone_gaps:
                    certain.append(index)
                else:
                    doubts[position] = [index], "is the sum of the others"
            # A total that is out of date, or covers rows that were filtered out, is still large.
            elif 2 * abs(values[index]) > abs(others.sum()) and (
                index in labelled[is_suspect] or (index in lone_gaps and height > _MANY_ROWS)
            ):
                doubts.setdefault(position, ([index], "looks like a total"))
    problems = {
        position: _doubt(cells, indices, position, why)
        for position, (indices, why) in doubts.items()
        if not set(indices) <= set(certain)
    }
    return Totals(cells.rows.gather(sorted(set(certain))).to_list() if certain else [], problems)


def _is_near_end(index: int, height: int) -> bool:
    return index >= height - min(_LAST_ROWS, height // 4 + 1)


def _statistics(texts: list[pl.Series], totals: list[int]) -> list[int]:
    """Last rows such as Count and Max. One alone may be a name, unless it follows a total."""
    found = []
    for text in texts:
        tail = text.tail(_LAST_ROWS)
        rows = tail.str.contains(_SAYS_STATISTIC).arg_true().to_list()
        rows = [row + len(text) - len(tail) for row in rows]
        if totals:
            found += [row for row in rows if row > totals[-1]]
        # In a table of statistics by group they recur, and are data.
        elif len(rows) > 1 and text.is_unique().gather(rows).all():
            found += rows
    return found


def _doubt(cells: Cells, indices: list[int], position: int, why: str) -> str:
    rows = cells.rows.gather(indices)
    skips = "&".join(f"skip_rows={row}" for row in rows)
    return (
        f"Row {rows[0]}, column {cells.names[position]!r} {why}, so it may not be an observation. "
        f"Upload again with {skips} to leave it out, or totals=keep to keep it."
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
    has_subtotals = of_group.any() and (of_group | of_all | repeats).mean() > _NEARLY_ALL
    return np.asarray(of_all | (of_group | (repeats & is_filled)) & has_subtotals)


def _close(
    claimed: Floats, actual: Floats | float, tolerance: Floats | float = _TOLERANCE
) -> Bools:
    return np.asarray(np.abs(claimed - actual) <= tolerance * np.abs(claimed))


def _unlabelled_subtotals(readings: list[Reading], columns: list[pl.Series]) -> list[int]:
    """The rows that lack a label, if they hold an extreme and nearly all of them add up."""
    keys = [reading.values for reading in readings if not reading.values.dtype.is_numeric()]
    for key in keys[:3]:
        if not 2 <= key.null_count() <= len(key) // 2:
            continue
        peaked = [c for c in columns if any(key[index] is None for index in _extremes(c))]
        rows = key.is_null().arg_true().cast(pl.Int64).to_numpy()
        is_total = _add_up(rows, np.zeros(len(rows), dtype=bool), peaked)
        if is_total.mean() > _NEARLY_ALL:
            return [int(row) for row in rows[is_total]]
    return []


def _extremes(column: pl.Series) -> list[int]:
    """The rows of the largest value if it is positive, and of the smallest if it is negative."""
    ends = ((column.arg_max(), 1), (column.arg_min(), -1))
    return [index for index, sign in ends if index is not None and sign * column[index] > 0]


def _extremes_at_ends(column: pl.Series) -> Iterator[tuple[int, pl.Series]]:
    """Each extreme in the first row or the last few, with the values that it might add up."""
    for index in _extremes(column):
        if index == 0 or _is_near_end(index, len(column)):
            yield index, (column.head(index) if index else column.slice(1)).cast(pl.Float64)


def _is_sum(value: float, others: pl.Series) -> bool:
    is_close = abs(float(others.sum()) - value) < _TOLERANCE * abs(value)
    # Few terms, and small whole numbers, add up by chance.
    return is_close and (others != 0).sum() >= 3 and (isinstance(value, float) or abs(value) > 20)
