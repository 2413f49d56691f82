"""Read a survival model's dataset, and fit it."""

import numpy as np
import polars as pl

from app.datasets import store as datasets
from app.datasets.description import Dataset
from app.features.survival_models.spec import SurvivalSpec
from app.jobs import blobs
from app.jobs.context import JobContext
from app.resources.project import Project
from app.risk.core import Column, Floats, InputError, as_floats, named
from app.risk.survival import MAX_TERMS, SurvivalModel, fit_survival

NAME = "survival-models"
PREDICTOR_BLOB = "predictor"
_QUICK_CELLS = 100_000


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


def _events(spec: SurvivalSpec, column: pl.Series) -> Floats:
    coded, marker = Column.of(spec.event, column), spec.event_value
    missing = np.isnan(coded.values)
    if coded.levels is not None and marker in coded.levels:
        marker = coded.levels.index(marker)
    elif coded.levels is None and marker is None and np.isin(coded.values[~missing], (0, 1)).all():
        marker = 1
    elif coded.levels is not None or marker is None or isinstance(marker, str):
        seen = named(column.drop_nulls().unique().sort(), 5)
        raise InputError(
            "unclear_event",
            f"event: column {spec.event!r} holds {seen}. Set `event_value` to the value that "
            "marks an event; every other then counts as censored.",
        )
    return np.where(missing, np.nan, coded.values == marker)


def check(spec: SurvivalSpec, project: Project) -> None:
    _feature_names(spec, datasets.get(project, spec.dataset))


def is_quick(spec: SurvivalSpec, project: Project) -> bool:
    dataset = datasets.get(project, spec.dataset)
    types = [dataset.column(name).type for name in _feature_names(spec, dataset)]
    return dataset.n_rows * (2 + len(types) + 9 * types.count("text")) <= _QUICK_CELLS


def run(spec: SurvivalSpec, job: JobContext) -> SurvivalModel:
    names = _feature_names(spec, datasets.get(job.project, spec.dataset))
    table = datasets.read(job.project, spec.dataset, [spec.duration, spec.event, *names])
    model, predictor = fit_survival(
        as_floats(table[spec.duration]),
        _events(spec, table[spec.event]),
        [Column.of(name, table[name]) for name in names],
        penalty=spec.penalty,
        confidence=spec.confidence,
        progress=job.progress,
    )
    job.save(PREDICTOR_BLOB, blobs.from_arrays(**vars(predictor)), keep=True)
    return model


def warm() -> None:
    steps = np.arange(8.0)
    fit_survival(steps, np.ones(8), [Column("x", steps % 3)])
