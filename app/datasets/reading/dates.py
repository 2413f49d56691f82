"""Dates and times in their usual spellings."""

import re
from datetime import UTC, datetime

import polars as pl

from app.datasets.reading.options import DateOrder
from app.datasets.reading.table import mapped

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}(?P<after_weekday>,? ))?"
_DAY = r"\d\d?(?P<nth>st|nd|rd|th|)"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?P<gap>T|,? )\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?)?"
)
# Each spelling with its format. Where it has none, the order of the parts is open.
_SPELLINGS = [
    (re.compile(_WEEKDAY + date + _TIME, re.IGNORECASE | re.ASCII), layout)
    for date, layout in (
        (r"\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?", "%Y{a}%m{a}%d"),
        (r"\d{4}年\d\d?月\d\d?日", "%Y年%m月%d日"),
        (rf"{_DAY}(?P<a>\.? |-|/|){_MONTH}(?P<b>[,.]? |-|/|){_YEAR}", "%d{nth}{a}%B{b}{year}"),
        (rf"{_MONTH}(?P<a>\.? |-){_DAY}(?P<b>,? |-){_YEAR}", "%B{a}%d{nth}{b}{year}"),
        # 1.2.10 is a version.
        (rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)\d\d?(?P<a>[-/.])\d\d?(?P=a){_YEAR}", ""),
    )
]
_ORDERS = {"dmy": "%d{a}%m{a}{year}", "mdy": "%m{a}%d{a}{year}", "ymd": "{year}{a}%m{a}%d"}
_MOST_FORMATS = 8
_YEAR_100 = int(datetime(100, 1, 1, tzinfo=UTC).timestamp()) * 10**6


def _match(cell: str) -> tuple[dict[str, str], str] | None:
    for pattern, layout in _SPELLINGS:
        if found := pattern.fullmatch(cell):
            return found.groupdict(""), layout
    return None


def is_date(cell: str) -> bool:
    return _match(cell) is not None


def orders(cells: pl.Series) -> list[DateOrder]:
    """The orders of day, month and year in which these cells might have been written."""
    is_short_iso = cells.str.contains(r"\b[0-9]{2}-[0-9]{2}-[0-9]{2}\b").all()
    return ["dmy", "mdy", "ymd"] if is_short_iso else ["dmy", "mdy"]


def _format(cell: str, order: DateOrder | None) -> str | None:
    if not (found := _match(cell)):
        return None
    parts, layout = found
    parts["year"] = "%y" if len(parts.get("year", "")) == 2 else "%Y"
    if not (layout := layout or _ORDERS.get(order or "", "")):
        return None
    date = ("%A{after_weekday}" * bool(parts["after_weekday"]) + layout).format(**parts)
    if not parts["gap"]:
        return date
    clock = ("%I:%M" if parts["half"] else "%H:%M") + (":%S%.f" if parts["seconds"] else "")
    half = re.sub(r"\w+", "%p", parts["half"])
    return date + parts["gap"] + clock + half + re.sub(r"\S+", "%#z", parts["zone"])


def _times(cells: pl.Series, layout: str) -> pl.Series:
    if "%B" in layout:
        cells = cells.str.replace(r"(?i)\b(sep)t\b", "${1}")
    if "%#z" in layout:
        cells = cells.str.replace("(?i)(?:UTC|GMT)$", "Z")
    return mapped(
        cells, lambda text: text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    )


def parse(cells: pl.Series, order: DateOrder | None) -> pl.Series:
    """Dates, or times if any cell has one; null from the first cell that cannot be read.

    Without an order, only spellings that need none are read.
    Times with an offset become UTC, and cannot share a column with times that have none.
    """
    parsed, pending, has_time = None, cells.drop_nulls(), False
    for _ in range(_MOST_FORMATS):
        if pending.is_empty() or not (layout := _format(pending[0], order)):
            break
        times = _times(cells, layout)
        # %Y would take the 24 of 01/02/24 for the first century.
        if (is_ancient := times.to_physical() < _YEAR_100).any():
            times = times.set(is_ancient.fill_null(False), None)
        if parsed is not None and parsed.dtype != times.dtype:
            break
        parsed = times if parsed is None else parsed.fill_null(times)
        pending = cells.filter(parsed.is_null()).drop_nulls()
        has_time |= "%M" in layout
    if parsed is None:
        return pl.repeat(None, len(cells), dtype=pl.Date, eager=True)
    return parsed if has_time else parsed.dt.date()
