"""Validate a stored scorecard on a stored dataset."""

import functools
import json

import numpy as np

from app.datasets import store as datasets
from app.datasets.description import Dataset
from app.features.scorecards import columns
from app.features.scorecards.outcomes import all_but, outcomes_of, training_set
from app.features.scorecards.run import EXAMPLE, NAME, fit
from app.features.scorecards.spec import ScorecardSpec
from app.features.scorecards.validations.spec import SAMPLE_CARD, ValidationSpec
from app.jobs import queries
from app.jobs.context import JobContext
from app.resources.labels import folded
from app.resources.project import Project
from app.risk.core import Notice
from app.risk.credit import Scorecard, Validation, validate

_QUICK_ROWS, _QUICK_CELLS = 20_000, 1_000_000


@functools.lru_cache(maxsize=16)
def _sample_card(project: Project) -> Scorecard:
    return fit(ScorecardSpec.model_validate(EXAMPLE), project)


def inputs_of(spec: ValidationSpec, project: Project) -> tuple[Scorecard, Dataset, str | None]:
    """The scorecard, the dataset and its column of outcomes, if they fit together."""
    if spec.scorecard == SAMPLE_CARD:
        scorecard = _sample_card(project)
    else:
        scorecard = queries.result(project, NAME, spec.scorecard, Scorecard)
    dataset = datasets.get(project, spec.dataset)
    columns.require_features(dataset, columns.kinds_of(scorecard.card))
    for name in filter(None, (spec.weights, spec.counts)):
        dataset.column(name, "number")
    target = scorecard.outcome.target if spec.target is None else spec.target
    is_there = any(folded(column.name) == folded(target) for column in dataset.columns)
    if not is_there and spec.target is None and spec.bad_value is None:
        return scorecard, dataset, None
    dataset.column(target, "number", "text", "boolean")
    return scorecard, dataset, target


def run(spec: ValidationSpec, job: JobContext) -> Validation:
    scorecard, dataset, target = inputs_of(spec, job.project)
    kinds = columns.kinds_of(scorecard.card)
    table = datasets.read(job.project, dataset.id, [*kinds, target, spec.weights, spec.counts])
    if target is None:
        bad = np.full(dataset.n_rows, np.nan)
    elif spec.bad_value is None:
        bad = outcomes_of(table[target], scorecard.outcome.model_copy(update={"target": target}))
    else:
        bad = outcomes_of(table[target], all_but(table[target], target, spec.bad_value))
    book = training_set(columns.from_table(table, kinds), bad, table, spec)
    validation = validate(scorecard, book, spec)
    if dataset.sha256 not in _fitted_on(spec.scorecard, job.project):
        return validation
    message = "The card was fitted on this dataset, so these figures flatter it."
    warnings = [Notice(code="not_fresh", message=message), *validation.warnings]
    return validation.model_copy(update={"warnings": warnings})


def _fitted_on(scorecard: str, project: Project) -> list[str]:
    """The hashes of a scorecard's datasets."""
    if scorecard == SAMPLE_CARD:
        return [datasets.get(project, SAMPLE_CARD).sha256]
    provenance = json.loads(queries.succeeded(project, NAME, scorecard).provenance)
    return list(provenance["datasets"].values())


def is_quick(spec: ValidationSpec, project: Project) -> bool:
    dataset = datasets.get(project, spec.dataset)
    cells = dataset.n_rows * len(dataset.columns)
    return dataset.n_rows <= _QUICK_ROWS and cells <= _QUICK_CELLS and not spec.counts
