"""Find the column that says when each row arose."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from app.risk.assessment.names import CALENDAR, names_birth, names_clock, names_moment, words

# A date that most rows lack, such as that of a cancellation, is not the row's own.
_MOST_MISSING = 0.5
# Text in these forms sorts by time.
_ISO_DATE = r"^[12]\d{3}([-/](0\d|1[0-2])([-/]\d\d([T ].*)?)?|[- ]?Q[1-4])$"
# Unix times from 1990 to 2100, in seconds; milli-, micro- and nanoseconds are tried too.
_FIRST_SECOND, _LAST_SECOND = 6.3e8, 4.1e9


@dataclass(frozen=True)
class Moments:
    columns: list[str]
    values: pl.Series


def find_moments(columns: Mapping[str, pl.Series]) -> Moments | None:
    usable = {
        name: column
        for name, column in columns.items()
        if column.null_count() < _MOST_MISSING * len(column) and not names_birth(name)
    }
    return next(
        (own for own in _candidates(usable) if own.values.drop_nulls().n_unique() > 1), None
    )


def _candidates(columns: Mapping[str, pl.Series]) -> Iterator[Moments]:
    """The surest first. Of dates the fullest and then the latest, as sign-ups come before use."""
    dates = [name for name, own in columns.items() if isinstance(own.dtype, pl.Date | pl.Datetime)]
    dates.sort(key=lambda name: _lateness(columns[name]))
    numbers = {name: own for name, own in columns.items() if own.dtype.is_numeric()}
    clocks = {name: own for name, own in numbers.items() if names_clock(name)}
    for name in [
        *dates,
        *(name for name, own in columns.items() if spells_dates(own)),
        *filter(names_moment, numbers),
        *(name for name, own in clocks.items() if _is_unix_time(own)),
    ]:
        yield Moments([name], columns[name])
    yield from _calendar(numbers)
    # A `time` may as well be a duration, but the rows would hardly be in its order then.
    yield from (Moments([name], own) for name, own in clocks.items() if _is_ordered(own))


def _lateness(dates: pl.Series) -> tuple[int, float]:
    return dates.null_count(), -dates.dt.epoch("s").to_frame().median().item()


def spells_dates(column: pl.Series) -> bool:
    parts = column.head(100), column
    return column.dtype == pl.String and all(own.str.contains(_ISO_DATE).all() for own in parts)


def _is_unix_time(column: pl.Series) -> bool:
    units = (column / 1000.0**power for power in range(4))
    return any(seconds.is_between(_FIRST_SECOND, _LAST_SECOND).all() for seconds in units)


def _is_ordered(column: pl.Series) -> bool:
    present = column.drop_nulls()
    return present.is_sorted() or present.is_sorted(descending=True)


def _calendar(numbers: Mapping[str, pl.Series]) -> Iterator[Moments]:
    """Without a year the parts only tell the season, unless they run past one or order the rows."""
    named = {words(name): name for name in numbers}
    parts = pl.DataFrame({part: numbers[named[part]] for part in CALENDAR if part in named})
    if parts.width:
        longest, together = parts.columns[0], parts.to_struct().rank("dense")
        if (parts[longest] > CALENDAR[longest]).any() or _is_ordered(together):
            yield Moments([named[part] for part in parts.columns], together)
