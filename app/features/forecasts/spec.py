"""The request for a forecast."""

from pydantic import Field

from app.jobs.analysis import JobSpec
from app.resources.values import ValuesSource
from app.risk.core import Text
from app.risk.forecasting import ForecastOptions


class ForecastSpec(JobSpec, ForecastOptions, ValuesSource):
    timestamps: Text | None = Field(
        None,
        description="The column that orders the rows. By default it is the dataset's only column "
        "of dates; without one, the values must be oldest first.",
    )

    def require_one_source(self) -> None:
        if self.portfolio is None:
            super().require_one_source()
        elif self.dataset is None or self.values is not None or self.column is not None:
            raise ValueError("Give a portfolio with a dataset, and without values or column")
