"""Validate a stored scorecard on a stored dataset."""

import functools
import json

import numpy as np
from pydantic import Field

from app.datasets import store
from app.datasets.description import Dataset, folded
from app.features.scorecards import columns
from app.features.scorecards.analysis import EXAMPLE, SCORECARDS, fit
from app.features.scorecards.outcomes import all_but, outcomes_of, weighted_book
from app.features.scorecards.spec import OutcomeSpec, ScorecardSpec
from app.features.validations.report import report
from app.infra.database import Database
from app.infra.services import Services
from app.jobs import queries
from app.jobs.analysis import Analysis
from app.jobs.context import JobContext
from app.risk.credit.development import Scorecard
from app.risk.credit.validation import Validation, ValidationOptions, validate
from app.risk.types import Notice, Text

SAMPLE_CARD = "sample:loans"
_QUICK_ROWS, _QUICK_CELLS = 20_000, 1_000_000


class ValidationSpec(ValidationOptions, OutcomeSpec):
    scorecard: Text = Field(description=f"A scorecard's id, or {SAMPLE_CARD} to try this out.")
    target: Text | None = Field(
        None, description="If null, the scorecard's own target, where the dataset has it."
    )


@functools.cache
def _sample_card(database: Database) -> Scorecard:
    return fit(ScorecardSpec.model_validate(EXAMPLE), database)


def _inputs(spec: ValidationSpec, database: Database) -> tuple[Scorecard, Dataset, str | None]:
    """The scorecard, the dataset and its column of outcomes, if they fit together."""
    if spec.scorecard == SAMPLE_CARD:
        scorecard = _sample_card(database)
    else:
        scorecard = queries.referenced_result(database, SCORECARDS, spec.scorecard, "scorecard")
    dataset = store.describe(database, spec.dataset)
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
    scorecard, dataset, target = _inputs(spec, job.database)
    kinds = columns.kinds_of(scorecard.card)
    table = columns.read(job.database, dataset, [*kinds, target, spec.weights, spec.counts])
    if target is None:
        bad = np.full(dataset.n_rows, np.nan)
    elif spec.bad_value is None:
        bad = outcomes_of(table[target], scorecard.outcome.model_copy(update={"target": target}))
    else:
        bad = outcomes_of(table[target], all_but(table[target], target, spec.bad_value))
    book = weighted_book(columns.from_table(table, kinds), kinds, bad, table, spec)
    validation = validate(scorecard, book, spec)
    if dataset.sha256 not in _fitted_on(spec.scorecard, job.database):
        return validation
    message = "The card was fitted on this dataset, so these figures flatter it."
    warnings = [Notice(code="not_fresh", message=message), *validation.warnings]
    return validation.model_copy(update={"warnings": warnings})


def _fitted_on(scorecard: str, database: Database) -> list[str]:
    """The hashes of a scorecard's datasets."""
    if scorecard == SAMPLE_CARD:
        return [store.describe(database, SAMPLE_CARD).sha256]
    provenance = json.loads(queries.succeeded(database, SCORECARDS.name, scorecard).provenance)
    return list(provenance["datasets"].values())


def is_quick(spec: ValidationSpec, services: Services) -> bool:
    dataset = store.describe(services.database, spec.dataset)
    cells = dataset.n_rows * len(dataset.columns)
    return dataset.n_rows <= _QUICK_ROWS and cells <= _QUICK_CELLS and not spec.counts


VALIDATIONS = Analysis(
    name="validations",
    description="Test a scorecard on fresh rows: stability always and, where outcomes are known, "
    "discrimination, calibration, a cut-off by cost and recalibration.",
    spec=ValidationSpec,
    result=Validation,
    run=run,
    report=report,
    check=lambda spec, services: _inputs(spec, services.database),
    is_quick=is_quick,
    examples={
        "Simulated loans from a downturn": {
            "scorecard": SAMPLE_CARD,
            "dataset": "sample:loans_later",
            "costs": {"bad_accepted": 5, "good_refused": 1},
        }
    },
)
