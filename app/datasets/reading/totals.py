"""Rows that add up other rows. Left in, a total would be the largest loss."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from app.datasets.reading.table import Cells, Reading
from app.risk.types import Bools, Floats

_WORD = (
    r"(?:(?:grand|sub)[ -]?)?totals?|totale?s?|totaal|totalt|sum|summe|summa|somme|suma|soma"
    r"|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|razem|итого|всего|合计|总计|小计|合計|합계"
    r"|average|avg|mean|mittelwert|moyenne"
)
_SAYS_TOTAL = rf"(?i)^\W*(?:{_WORD})\W*$"
# "Total SA" and "total loss" are data, so a phrase counts only if the arithmetic agrees.
_MENTIONS_TOTAL = rf"(?i)^\W*(?:{_WORD}|all|overall)\b|\b(?:{_WORD})\W*$"
_SAYS_STATISTIC = re.compile(r"(?i)\W*(?:min|max|minimum|maximum|median|count|sd|std|stdev)\W*")
_MOST_TOTALS = 10_000
_LAST_ROWS = 10


@dataclass(frozen=True)
class Totals:
    certain: list[int]
    """Row numbers."""
    doubts: dict[int, str]
    """A problem for each column, by position, in which a row may or may not be a total."""


def find_totals(cells: Cells, readings: list[Reading]) -> Totals:
    numbers = {i: r.values for i, r in enumerate(readings) if r.values.dtype.is_numeric()}
    texts = [reading.values for reading in readings if reading.values.dtype == pl.String]
    last = len(cells.rows) - 1
    labelled = _labelled(texts) if numbers else {}
    certain = _confirmed(labelled, list(numbers.values()))
    suspects = [index for index, is_plain in labelled.items() if is_plain]
    if certain:
        below = range(max(certain[-1], last - _LAST_ROWS) + 1, last + 1)
        suspects += [i for i in below if any(_SAYS_STATISTIC.fullmatch(t[i] or "") for t in texts)]
    doubts = {
        position: _doubt(cells, index, position, "is labelled as a summary of other rows")
        for index in sorted(set(suspects) - set(certain))
        for position, values in numbers.items()
        if values[index] is not None
    }
    if last not in certain:
        summed = [position for position, values in numbers.items() if _ends_in_sum(values)]
        lacks_label = any(r.values.null_count() == 1 and r.values[-1] is None for r in readings)
        if summed and lacks_label:
            certain.append(last)
        else:
            doubts |= {i: _doubt(cells, last, i, "is the sum of the rows above") for i in summed}
    return Totals(cells.rows.gather(certain).to_list() if certain else [], doubts)


def _doubt(cells: Cells, index: int, position: int, why: str) -> str:
    row = cells.rows[index]
    return (
        f"Row {row}, column {cells.names[position]!r} {why}, so it may not be an observation. "
        f"Upload again with skip_rows={row} to leave it out, or totals=keep to keep it."
    )


def _labelled(texts: list[pl.Series]) -> dict[int, bool]:
    """The rows that mention a total, and whether each says just that and stands out by it."""
    found: dict[int, bool] = {}
    for text in texts:
        labels = text.unique()
        labels = labels.filter(labels.str.contains(_MENTIONS_TOTAL))
        if labels.is_empty():
            continue
        where = text.is_in(labels.to_list()).arg_true()
        # A label that is on most rows is a category, though the last of them may still be a total.
        if len(where) > min(_MOST_TOTALS, len(text) // 2 + 1):
            where = where.tail(1)
        is_once = text.gather(where).is_unique() & (len(where) <= _LAST_ROWS)
        is_plain = text.gather(where).str.contains(_SAYS_TOTAL)
        is_sum = ~text.gather(where).str.contains("(?i)average|avg|mean|mittel|moyenne")
        at_end = where >= len(text) - min(_LAST_ROWS, len(text) // 4 + 1)
        stands_out = is_plain & ((is_once & at_end) | (is_sum & is_once))
        for index, flag in zip(where, stands_out, strict=True):
            found[index] = found.get(index, False) or flag
    return dict(sorted(found.items()))


def _confirmed(labelled: dict[int, bool], columns: list[pl.Series]) -> list[int]:
    """The labelled rows that hold the sum of their group, or the sum or mean of all the data."""
    if not labelled:
        return []
    at = np.array(list(labelled))
    is_plain = np.array(list(labelled.values()))
    agree, filled = np.zeros(len(at)), np.zeros(len(at))
    for column in columns:
        values = column.cast(pl.Float64).to_numpy(writable=True)
        claimed = values[at]
        values[at] = np.nan
        edges = np.r_[0, at]
        with np.errstate(all="ignore"):
            sums = np.add.reduceat(np.nan_to_num(values), edges)
            counts = np.add.reduceat(np.isfinite(values), edges, dtype=np.int64)
            whole = np.where(is_plain, 1e-2, 1e-6)
            agree += (
                (_close(claimed, sums[:-1], 1e-4) & (counts[:-1] > 0))
                | (_close(claimed, sums[1:], 1e-4) & (counts[1:] > 1))
                | _close(claimed, sums.sum(), whole)
                | (_close(claimed, sums.sum() / counts.sum(), 1e-3) & is_plain)
            )
        filled += np.isfinite(claimed)
    matches = agree > 0
    # A category that is called "total" agrees here and there by chance; subtotals nearly always.
    if matches.sum() < 0.8 * (filled > 0).sum():
        matches &= is_plain | (at == len(columns[0]) - 1)
    return [int(index) for index in at[matches | (is_plain & (filled == 0))]]


def _close(claimed: Floats, actual: Floats, tolerance: Floats | float) -> Bools:
    return np.asarray((claimed != 0) & (np.abs(claimed - actual) <= tolerance * np.abs(claimed)))


def _ends_in_sum(column: pl.Series) -> bool:
    """Whether the last value is the sum of at least three others, and beyond them all."""
    above, last = column.head(-1).cast(pl.Float64), column[-1]
    if not last or not abs(above.sum() - last) <= 1e-4 * abs(last):
        return False
    return (above != 0).sum() >= 3 and bool((above.abs() < abs(last)).all())
