"""Find the column that says when each row arose."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from app.risk.assessment.names import CALENDAR, names_birth, names_moment, words

# A date that most rows lack, such as that of a cancellation, is not the row's own.
_MOST_MISSING = 0.5
# Text in these forms sorts by time.
_ISO_DATE = r"^[12]\d{3}([-/](0\d|1[0-2])([-/]\d\d([T ].*)?)?|[- ]?Q[1-4])$"


@dataclass(frozen=True)
class Moments:
    columns: list[str]
    values: pl.Series


def find_moments(columns: Mapping[str, pl.Series]) -> Moments | None:
    """Of several dates the fullest and then the latest, since births and sign-ups come first."""
    usable = {
        name: column
        for name, column in columns.items()
        if column.null_count() < _MOST_MISSING * len(column) and not names_birth(name)
    }
    dates = {
        name: own for name, own in usable.items() if isinstance(own.dtype, pl.Date | pl.Datetime)
    }
    candidates = [
        Moments([name], dates[name])
        for name in sorted(dates, key=lambda name: _lateness(dates[name]))
    ]
    candidates += [Moments([name], own) for name, own in usable.items() if _spells_dates(name, own)]
    calendar = {words(name): name for name, own in usable.items() if own.dtype.is_numeric()}
    if "year" in calendar and usable[calendar["year"]].is_between(1000, 3000).all():
        parts = [calendar[part] for part in CALENDAR if part in calendar]
        together = pl.DataFrame({words(name): usable[name] for name in parts}).to_struct()
        candidates.append(Moments(parts, together.rank("dense")))
    return next((each for each in candidates if each.values.drop_nulls().n_unique() > 1), None)


def _lateness(dates: pl.Series) -> tuple[int, float]:
    return dates.null_count(), -dates.dt.epoch("s").to_frame().median().item()


def _spells_dates(name: str, column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return all(part.str.contains(_ISO_DATE).all() for part in (column.head(100), column))
    return column.dtype.is_numeric() and names_moment(name)
