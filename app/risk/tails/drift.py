"""How the values' law moves with time, as it is stored, and the maps between two dates."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from app.risk.core import Floats, Result
from app.risk.tails.pace import YEAR

# The estimate, and then points all round the region that the trend's two errors allow.
_AROUND = np.append(0, np.exp(2j * np.pi * np.arange(24) / 24))
_LARGEST_LOG = 100.0


class Maps(NamedTuple):
    """x → offset + factor · x, for arrays of both."""

    offset: Floats
    factor: Floats

    def forward(self, values: Any) -> Any:
        return self.offset + self.factor * values

    def back(self, values: Any) -> Any:
        return (values - self.offset) / self.factor


STILL = Maps(np.zeros(1), np.ones(1))


class Drift(Result):
    """A value is exp(g) (u + exp(h) z), where z has no trend; negated for a lower tail."""

    days: list[float] = Field(description="Since 1970. The paths are straight between and after.")
    paths: list[list[float]] = Field(description="g, u and h.")
    errors: list[list[float]] = Field(description="Of each, less its mean over the record.")
    correlation: float = Field(0.0, description="Of the errors of u and h.")
    at: float = Field(0.0, description="The day that the fit describes.")
    days_per_unit: float = Field(0.0, description="How long a unit of the horizon lasts.")

    def standardised(self, days: Floats, values: Floats) -> Floats:
        """Days outside the record count as its ends."""
        return np.asarray(_maps(*self._read(self.paths, days.clip(max=self.end))).back(values))

    def values(self, day: float, standardised: Any) -> Any:
        return _maps(*self._read(self.paths, day)).forward(standardised)

    @property
    def end(self) -> float:
        return self.days[-3]

    def onto(self, days: Any, radius: float) -> Maps:
        """From the fit's day to these: a row for the estimate, and rows `radius` errors off it."""
        first = _AROUND.real
        second = self.correlation * first + (1 - self.correlation**2) ** 0.5 * _AROUND.imag
        scores = radius * np.array([first, first, second])[..., None]
        days = np.atleast_1d(days)
        paths, errors = (self._read(table, days)[:, None] for table in (self.paths, self.errors))
        there, here = _maps(*(paths + scores * errors)), _maps(*self._read(self.paths, self.at))
        return Maps(there.forward(here.back(0)), there.factor / here.factor)

    def _read(self, table: list[list[float]], days: Any) -> Floats:
        last_but_one, last = self.days[-2:]
        beyond = np.maximum(days - last, 0) / (last - last_but_one)
        return np.array(
            [np.interp(days, self.days, row) + beyond * (row[-1] - row[-2]) for row in table]
        )


def _maps(g: Floats, u: Floats, h: Floats) -> Maps:
    g, h = (np.clip(each, -_LARGEST_LOG, _LARGEST_LOG) for each in (g, h))
    return Maps(np.exp(g) * u, np.exp(g + h))


def days_of(times: Any) -> Any:
    return np.asarray(times, "datetime64[us]").view(np.int64) / 86_400e6


def date_of(day: float) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(seconds=math.floor(day * 86_400 + 0.01))


def years_of(days: Any) -> Any:
    return 1970 + days / YEAR


def days_of_years(years: Any) -> Any:
    return (years - 1970) * YEAR
