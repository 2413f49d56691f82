"""Take a trend out of the values, by carrying each to the date that the answers are for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.risk.core import Floats, InputError, Notice
from app.risk.tails.answers import day_within
from app.risk.tails.covariates import Linear
from app.risk.tails.drift import Drift, days_of, years_of
from app.risk.tails.evidence import piled
from app.risk.tails.options import Covariate, TailOptions
from app.risk.tails.pace import YEAR
from app.risk.tails.ramps import STRETCHES
from app.risk.tails.sample import Sample
from app.risk.tails.series import Series, require_variety
from app.risk.tails.thresholds import choose_threshold
from app.risk.tails.trend import SEASONAL_DAYS, Record, likeliest_jump, scattered

_DAYS_IN = {"days": 1.0, "years": YEAR}
# No shift or factor leads from one value to a spread of them. So the start of a record is left out
# while others come at under this share of their pace at its end, if enough remain for a fit.
_IDLE_PACE, _FEWEST_IDLE, _FEWEST_ACTIVE = 0.25, 5, 30


@dataclass(frozen=True)
class TrendRequest:
    is_sought: bool = True
    at: np.datetime64 | None = None
    covariates: Sequence[Covariate] = ()


@dataclass(frozen=True)
class Carried:
    series: Series
    drift: Drift | None = None
    linear: Linear | None = None
    is_drifting: bool = False
    """Whether a trend is left in the values."""


def carry(series: Series, options: TailOptions, request: TrendRequest) -> Carried:
    if request.at is not None and series.times is None:
        raise InputError("timestamps_needed", "at: a date needs timestamps; add them.")
    carried = _by_covariates(series, options, request) if request.covariates else Carried(series)
    if not request.is_sought or (series.times is None and not series.ordered):
        return carried
    days = None if series.times is None else days_of(series.times)
    record = Record(carried.series.values, days, series.censored)
    if not (direction := record.direction()):
        return carried
    moves = "rise" if (direction > 0) == (options.tail == "upper") else "fall"
    if request.covariates:
        return _drifting(carried, moves, "The covariates do not account for it; add time to them.")
    if days is None:
        remedy = (
            'Give timestamps to have it modelled, or trend "none" if their order is not of time.'
        )
        return _drifting(carried, moves, remedy)
    if direction > 0 and (idle := _idle(series.values)):
        return carry(_from(series, idle), options, request)
    if days[-1] - days[0] < SEASONAL_DAYS:
        message = f"The values {moves} over a record of under a year, so that may be a season. "
        if direction < 0:
            return Carried(
                _told(
                    series,
                    "trend_or_season",
                    message + "To be safe, the answers are for the whole record.",
                )
            )
        series = _told(series, "trend_or_season", message + "To be safe, it is taken as a trend.")
    pace = _DAYS_IN.get(options.period_unit, (days[-1] - days[0]) / (len(days) - 1))
    try:
        found = (_by_ramps if options.method == "auto" else _by_lines)(
            series, options, days, request.at
        )
    except InputError as error:
        if error.code != "no_maximum":
            raise
        return _drifting(carried, moves, 'Method "mle" finds no straight line for it; use "auto".')
    assert found.drift is not None
    return replace(found, drift=found.drift.model_copy(update={"days_per_unit": float(pace)}))


def _idle(values: Floats) -> int:
    """For how long a record opens with hardly anything but one value, as before a launch."""
    fewest = max(len(values) // STRETCHES, _FEWEST_IDLE)
    differs = values != np.median(values[: fewest | 1])
    at_end = differs[-max(len(values) // 8, _FEWEST_ACTIVE) :].mean()
    count = int((_IDLE_PACE * at_end - differs).cumsum().argmax()) + 1
    later = values[count:]
    return count if count >= fewest and len(later) >= _FEWEST_ACTIVE and np.ptp(later) else 0


def _from(series: Series, start: int) -> Series:
    assert series.times is not None
    rows, censored = series.rows, series.censored
    later = replace(
        series,
        values=series.values[start:],
        times=series.times[start:],
        rows=None if rows is None else np.unique(rows[start:], return_inverse=True)[1],
        censored=censored[start:] if censored is not None and censored[start:].any() else None,
    )
    message = (
        f"The first {start:,} values are mostly the same, unlike the later ones, so the fit is of "
        f"those from {series.times[start].astype('datetime64[D]')} on."
    )
    return _told(later, "late_start", message)


def _by_ramps(
    series: Series, options: TailOptions, days: Floats, at: np.datetime64 | None
) -> Carried:
    values, sample = series.values, Sample.of(series.values)
    top, median = sample.values[0], sample.values[len(values) // 2]
    censored, cap = piled(series, sample, options.upper_limits[1])
    # Dry days stay dry. Other rounded values are spread over their step, and rounded again later.
    stays = (values == median) & (np.mean(values == median) > 0.5)
    if step := sample.resolution():
        values = values + step * (scattered(len(values)) - 0.5) * ~stays
    drift = Record(values, days, censored, likeliest_jump(series.values, days)).drift()
    drift = drift.model_copy(update={"at": day_within(drift, at, drift.end)})
    values = drift.values(drift.at, drift.standardised(days, values))
    if step:
        values = top + step * np.round((values - top) / step)
    moved = _holding(series, options, np.where(stays, median, values))
    return Carried(replace(moved, censored=censored, cap=cap), drift)


def _by_lines(
    series: Series, options: TailOptions, days: Floats, at: np.datetime64 | None
) -> Carried:
    day = days[-1] if at is None else days_of(at)
    time = Covariate(name="time", parameters=["location", "log_scale"], at=float(years_of(day)))
    linear = Linear(replace(series, covariates=years_of(days)[:, None]), options, [time])
    drift = linear.drift_in_time(days[0], days[-1])
    drift = drift.model_copy(update={"at": day_within(drift, at, drift.end)})
    return Carried(_holding(series, options, linear.carried()), drift, linear)


def _by_covariates(series: Series, options: TailOptions, request: TrendRequest) -> Carried:
    assert series.covariates is not None
    if not (is_known := np.isfinite(series.covariates).all(axis=0)).all():
        name = request.covariates[int(is_known.argmin())].name
        detail = f"covariates: {name!r} is missing for some values; fill it in, or drop those rows."
        raise InputError("missing_covariate", detail)
    threshold = None
    if options.model == "gpd":
        sign = 1 if options.tail == "upper" else -1
        threshold, _ = choose_threshold(
            Sample.of(series.values), options.threshold, options.seed, sign
        )
    linear = Linear(series, options, request.covariates, threshold)
    drift = linear.drift(np.arange(3.0), np.tile(linear.at, (3, 1)))
    return Carried(_holding(series, options, linear.carried()), drift, linear)


def _holding(series: Series, options: TailOptions, values: Floats) -> Series:
    least, most = options.upper_limits
    # The textbook's maxima must stay as its slopes have carried them.
    if options.method == "auto" or options.block_size != 1:
        # What was never negative is not made so.
        values = values.clip(max(least, 0) if series.values.min() >= 0 else least, most)
    if not np.isfinite(values).all() or values.min() == values.max():
        detail = (
            "at: so far on, the trend leaves the values no spread or no bound. Give a nearer one."
        )
        raise InputError("date_out_of_range", detail)
    require_variety(values, len(values), "values")
    return replace(series, values=values)


def _drifting(carried: Carried, moves: str, remedy: str) -> Carried:
    message = (
        f"The values have a trend: they {moves} towards the end, so answers for them all together "
        f"need not hold for the next ones. {remedy}"
    )
    return replace(
        carried, series=_told(carried.series, "trend_in_order", message), is_drifting=True
    )


def _told(series: Series, code: str, message: str) -> Series:
    return replace(series, notices=[*series.notices, Notice(code=code, message=message)])
