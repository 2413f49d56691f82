"""What a forecast is asked with, and how its losses are put in order of time."""

import numpy as np
import polars as pl
from pydantic import Field

from app.datasets import store as datasets
from app.features.forecasts.report import report
from app.features.tail_fits.parameters import record_gpds
from app.features.tail_fits.source import ValuesSource, count_values, load_values
from app.infra.database import Database
from app.infra.services import Services
from app.jobs.analysis import Analysis, JobSpec
from app.jobs.context import JobContext
from app.risk.forecasting.forecast import Forecast, ForecastOptions, forecast
from app.risk.forecasting.losses import require_history
from app.risk.tails.series import Times
from app.risk.types import InputError, Text

_NAME = "forecasts"
_QUICK_VALUES = 1_000_000
_QUICK_WINDOW = 20_000


class ForecastSpec(JobSpec, ForecastOptions, ValuesSource):
    timestamps: Text | None = Field(
        None,
        description="The column that orders the rows. By default it is the dataset's only column "
        "of dates; without one, the values must be oldest first.",
    )


def _time_column(spec: ForecastSpec, database: Database) -> str | None:
    if spec.dataset is None:
        if spec.timestamps is not None:
            raise InputError("invalid_request", "timestamps: add the dataset that has this column.")
        return None
    dataset = datasets.describe(database, spec.dataset)
    dated = [column.name for column in dataset.columns if column.type == "timestamp"]
    if spec.timestamps is None and len(dated) > 1:
        detail = f"timestamps: say which of {', '.join(map(repr, dated[:10]))} orders the rows."
        raise InputError("unclear_order", detail)
    name = spec.timestamps or next(iter(dated), None)
    return name and dataset.column(name, "timestamp").name


def _times(spec: ForecastSpec, database: Database) -> Times | None:
    if not (name := _time_column(spec, database)) or spec.dataset is None:
        return None
    column = datasets.read(database, spec.dataset, [name]).to_series()
    if not isinstance(column.dtype, pl.Date | pl.Datetime):
        raise InputError("wrong_column_type", f"timestamps: {name!r} is no column of dates.")
    return column.cast(pl.Datetime("us")).to_numpy()


def _check(spec: ForecastSpec, services: Services) -> None:
    require_history(count_values(spec, services.database), spec.backtest)
    _time_column(spec, services.database)


def _is_quick(spec: ForecastSpec, services: Services) -> bool:
    n = count_values(spec, services.database)
    return not spec.backtest and n <= _QUICK_VALUES and min(n, spec.window) <= _QUICK_WINDOW


def _run(spec: ForecastSpec, job: JobContext) -> Forecast:
    values, times = load_values(spec, job.database), _times(spec, job.database)
    result = forecast(values, spec, times, job.progress)
    fitted = {"residuals": result.residuals}
    job.on_commit(lambda connection: record_gpds(connection, fitted, _NAME, job.id))
    return result


def warm() -> None:
    forecast(np.random.default_rng(0).normal(size=300), ForecastOptions())


FORECASTS = Analysis(
    name=_NAME,
    description="Forecast the next step's VaR and expected shortfall from losses in order of time.",
    spec=ForecastSpec,
    result=Forecast,
    run=_run,
    report=report,
    check=_check,
    is_quick=_is_quick,
    examples={
        "Tomorrow's loss": {"dataset": "sample:returns", "column": "loss", "alphas": [0.01, 0.001]},
        "From returns, with a backtest": {
            "dataset": "sample:returns",
            "column": "return",
            "series": "returns",
            "backtest": 500,
        },
    },
)
