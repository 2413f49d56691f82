"""What a survival model is asked with, and how it reads its dataset."""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field, StrictBool

from app.datasets import store as datasets
from app.datasets.description import Dataset
from app.features.survival_models.report import report
from app.infra.services import Services
from app.jobs import blobs
from app.jobs.analysis import Analysis, JobSpec
from app.jobs.context import JobContext
from app.risk.survival.design import MAX_TERMS, Covariate
from app.risk.survival.model import SurvivalModel, fit_survival
from app.risk.types import Confidence, Floats, InputError, Number, Seed, Text

PREDICTOR_BLOB = "predictor"
_QUICK_CELLS = 100_000


class SurvivalSpec(JobSpec):
    dataset: Text
    duration: Text = Field(description="The column of times to the event or to the last sighting.")
    event: Text = Field(description="The column that is 1 or true where the event happened.")
    event_value: StrictBool | Number | Text | None = Field(
        None, description="What marks an event in a column coded otherwise."
    )
    features: Annotated[list[Text], Field(min_length=1, max_length=MAX_TERMS)] | None = Field(
        None, description="By default, every other column but timestamps."
    )
    penalty: Number = Field(
        0, ge=0, le=1e6, description="Ridge penalty on the standardised coefficients."
    )
    confidence: Confidence = 0.95
    seed: Seed = Field(0, description="Nothing in the fit is random, so it has no effect.")


def _feature_names(spec: SurvivalSpec, dataset: Dataset) -> list[str]:
    outcomes = {
        dataset.column(spec.duration, "number").name,
        dataset.column(spec.event, "number", "boolean", "text").name,
    }
    names = spec.features or [
        column.name
        for column in dataset.columns
        if column.name not in outcomes and column.type != "timestamp"
    ]
    stored = {dataset.column(name, "number", "boolean", "text").name for name in names}
    if len(outcomes | stored) < len(names) + 2 or not 0 < len(names) <= MAX_TERMS:
        raise InputError(
            "invalid_features",
            f"features: name 1 to {MAX_TERMS} columns, each once, that differ from `duration` and "
            "`event`, which must be two columns.",
        )
    return names


def _numbers(column: pl.Series) -> Floats:
    return column.cast(pl.Float64).to_numpy()


def _covariate(column: pl.Series) -> Covariate:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return Covariate(column.name, _numbers(column))
    text = column.cast(pl.String)
    levels = text.drop_nulls().unique().sort()
    return Covariate(column.name, _numbers(text.cast(pl.Enum(levels)).to_physical()), list(levels))


def _events(column: pl.Series, marker: bool | float | str | None) -> Floats:
    coded = _covariate(column)
    missing = np.isnan(coded.values)
    if coded.levels is not None and marker in coded.levels:
        marker = coded.levels.index(marker)
    elif coded.levels is None and marker is None and np.isin(coded.values[~missing], (0, 1)).all():
        marker = 1
    elif coded.levels is not None or marker is None or isinstance(marker, str):
        seen = ", ".join(repr(value)[:50] for value in column.drop_nulls().unique().sort()[:5])
        raise InputError(
            "unclear_event",
            f"event: column {column.name!r} holds {seen}. Set `event_value` to the value that "
            "marks an event; every other then counts as censored.",
        )
    return np.where(missing, np.nan, coded.values == marker)


def _check(spec: SurvivalSpec, services: Services) -> None:
    _feature_names(spec, datasets.describe(services.database, spec.dataset))


def _is_quick(spec: SurvivalSpec, services: Services) -> bool:
    dataset = datasets.describe(services.database, spec.dataset)
    types = [dataset.column(name).type for name in _feature_names(spec, dataset)]
    return dataset.n_rows * (2 + len(types) + 9 * types.count("text")) <= _QUICK_CELLS


def _run(spec: SurvivalSpec, job: JobContext) -> SurvivalModel:
    names = _feature_names(spec, datasets.describe(job.database, spec.dataset))
    duration, event, *features = datasets.read(
        job.database, spec.dataset, [spec.duration, spec.event, *names]
    )
    model, predictor = fit_survival(
        _numbers(duration),
        _events(event, spec.event_value),
        [_covariate(column) for column in features],
        penalty=spec.penalty,
        confidence=spec.confidence,
        progress=lambda: job.progress(0, 1),
    )
    job.save(PREDICTOR_BLOB, blobs.from_arrays(**vars(predictor)), keep=True)
    return model


def warm() -> None:
    steps = np.arange(8.0)
    fit_survival(steps, np.ones(8), [Covariate("x", steps % 3)])


SURVIVAL_MODELS = Analysis(
    name="survival-models",
    description="Estimate how features hasten or delay an event, such as a default or a failure.",
    spec=SurvivalSpec,
    result=SurvivalModel,
    run=_run,
    report=report,
    check=_check,
    is_quick=_is_quick,
    examples={
        "Time to a pump's failure": {
            "dataset": "sample:lifetimes",
            "duration": "months",
            "event": "failed",
            "features": ["load", "temperature", "maker", "serviced"],
        }
    },
)
