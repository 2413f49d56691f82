"""From the caller's series to losses, oldest first."""

from typing import Literal

import numpy as np

from app.risk.core import Floats, InputError, Times

SeriesKind = Literal["losses", "returns", "prices"]

LEAST_HISTORY = 250
_EARLIEST, _LATEST = np.datetime64("1000-01-01"), np.datetime64("9000-01-01")


def losses_in_order(
    values: Floats, times: Times | None, kind: SeriesKind
) -> tuple[Floats, Times | None]:
    """Missing values, which are NaN, are dropped."""
    rows = np.flatnonzero(~np.isnan(values))
    if times is not None:
        if (undated := ~((times[rows] > _EARLIEST) & (times[rows] < _LATEST))).any():
            detail = f"timestamps: row {rows[undated][0] + 1} has no usable date; give or drop it."
            raise InputError("missing_timestamp", detail)
        # Rows with the same date, too, are the wrong way round in a file that has the newest first.
        rows = rows[::-1] if len(rows) and times[rows[0]] > times[rows[-1]] else rows
        rows = rows[np.argsort(times[rows], kind="stable")]
    losses = -values[rows] if kind == "returns" else values[rows]
    if kind == "prices":
        if (losses <= 0).any():
            detail = "values: prices must be positive. Give their changes as `returns` instead."
            raise InputError("invalid_prices", detail)
        with np.errstate(over="ignore", invalid="ignore"):
            losses, rows = 1 - losses[1:] / losses[:-1], rows[1:]
    if not (abs(losses) < 1e100).all():
        raise InputError("values_out_of_range", "values: a loss is beyond ±1e100; change the unit.")
    return losses, None if times is None else times[rows]


def require_history(n: int, backtest: int) -> None:
    if backtest == 1:
        raise InputError("short_backtest", "backtest: give 2 steps at least, or 0 for none.")
    if n < LEAST_HISTORY + backtest:
        remedy = "Give more values" + (" or a shorter backtest." if backtest else ".")
        raise InputError(
            "too_few_values",
            f"values: there are {n:,} losses, and the first forecast needs {LEAST_HISTORY} before "
            f"it, so {LEAST_HISTORY + backtest:,} in all. {remedy}",
        )
