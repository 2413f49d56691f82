"""Split rows by a column: into periods, categories or bands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from app.risk.core import Column, Floats, Ints, as_floats
from app.risk.credit.binning import Binning, quantile_cuts

_MOST_PERIODS, _MOST_CATEGORIES, _MOST_NUMBERS, _BANDS = 60, 60, 12, 5
_MONTH_FORMATS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b-%Y", "%b %Y", "%B %Y", "%b-%y", "%YM%m")
_QUARTER = re.compile(r"\d{4}[- ]?[QHW]\d\d?")
_PERIOD_NAME = re.compile(r"(?i)(.*[\W_])?(year|yr|quarter|month|week|period|vintage|cohort)")


@dataclass(frozen=True)
class Partition:
    labels: list[str]
    codes: Ints
    n_periods: int = 0
    """So many of the first parts follow each other in time."""
    cuts: Sequence[float] = ()


def partition(column: Column, cuts: Sequence[float] | None = None) -> Partition:
    """Every part holds a row, and missing values are the last."""
    known = ~np.isnan(column.values)
    if not known.any():
        return Partition(["missing"], np.zeros(len(known), dtype=np.int64))
    column = as_time(column)[known]
    if column.is_time:
        found = _calendar(column.values)
    elif column.levels is not None:
        found = _categories(column)
    else:
        found = _numbers(column, cuts)
    held, places = np.unique(found.codes, return_inverse=True)
    codes = np.full(len(known), len(held))
    codes[known] = places
    labels = [found.labels[at] for at in held] + ["missing"] * (not known.all())
    return replace(found, labels=labels, codes=codes, n_periods=min(found.n_periods, len(held)))


def as_time(column: Column) -> Column:
    """Months that are written as text."""
    for form in _MONTH_FORMATS if column.levels else ():
        dates = pl.Series(column.levels).str.to_date(form, strict=False)
        if not dates.has_nulls():
            seconds = np.append(as_floats(dates.dt.epoch("s")), np.nan)
            return Column(column.name, seconds[column.codes], is_time=True)
    return column


def _calendar(seconds: Floats) -> Partition:
    """Months, or the shortest longer periods that are few enough. Days within a single month."""
    times = np.floor(seconds).astype("datetime64[s]")
    months = times.astype("datetime64[M]").astype(np.int64) + 12 * 1970
    if months.min() == months.max():
        days, codes = np.unique(times.astype("datetime64[D]"), return_inverse=True)
        return Partition(days.astype(str).tolist(), codes, len(days))
    for length in (1, 3, 12, 120, 2400):
        starts, codes = np.unique(months // length * length, return_inverse=True)
        if len(starts) <= _MOST_PERIODS:
            break
    form = {1: "{0}-{1:02}", 3: "{0}-Q{2}", 12: "{0}"}.get(length, "from {0}")
    labels = [form.format(at // 12, at % 12 + 1, at % 12 // 3 + 1) for at in starts.tolist()]
    return Partition(labels, codes, len(labels))


def _categories(column: Column) -> Partition:
    names = [str(name) for name in column.levels or ()]
    counts = np.bincount(column.codes, minlength=len(names))
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES])
    places = np.full(len(names), len(kept))
    places[kept] = np.arange(len(kept))
    periods = len(kept) * all(_QUARTER.fullmatch(name) for name in names)
    return Partition([*(names[at] for at in kept), "all others"], places[column.codes], periods)


def _numbers(column: Column, cuts: Sequence[float] | None) -> Partition:
    values, codes = np.unique(column.values, return_inverse=True)
    is_dated = any(1900 * s <= values[0] <= values[-1] < 2200 * s for s in (1, 100))
    is_period = bool(_PERIOD_NAME.fullmatch(column.name) or (is_dated and not (values % 1).any()))
    if cuts is None and len(values) <= (_MOST_PERIODS if is_period else _MOST_NUMBERS):
        labels = [
            str(bool(value)).lower() if column.is_flag else str(value).removesuffix(".0")
            for value in values.tolist()
        ]
        return Partition(labels, codes, len(labels) * is_period)
    if cuts is None:
        finite = column.values[np.isfinite(column.values)]
        cuts = quantile_cuts(finite, _MOST_NUMBERS if is_period else _BANDS)
    binning = Binning(kind="number", cuts=sorted(set(cuts)))
    codes = binning.encode(column).astype(np.int64)
    return Partition(binning.labels(), codes, binning.size * is_period, binning.cuts)
