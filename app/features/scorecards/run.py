"""Fit a scorecard on a stored dataset."""

import functools
from collections.abc import Iterator

import numpy as np

from app.datasets import store as datasets
from app.datasets.description import Dataset
from app.features.scorecards import columns
from app.features.scorecards.outcomes import coding_of, outcomes_of, training_set
from app.features.scorecards.spec import ScorecardSpec
from app.jobs import queries
from app.jobs.context import JobContext
from app.resources.project import Project
from app.risk.core import Column, Kind, Notice, Progress, named, unwatched
from app.risk.credit import (
    Card,
    Scorecard,
    TrainingSet,
    develop,
    is_identifier,
    require_both_outcomes,
    require_hedge,
    require_usable,
    without_copies,
)

_QUICK_CELLS, _QUICK_FEATURES = 100_000, 15
# A larger dataset's target is read by the worker alone.
_CHECKED_BYTES = 32 * 2**20

NAME = "scorecards"
EXAMPLE = {
    "dataset": "sample:loans",
    "target": "defaulted",
    "monotone": {"income": "decreasing", "assets": "decreasing", "utilisation": "increasing"},
}


def stored_card(project: Project, scorecard_id: str) -> Card:
    """Parsed once, but looked up every time: any process may have deleted it since."""
    queries.require_result(project, NAME, scorecard_id)
    return _card(project, scorecard_id)


@functools.lru_cache(maxsize=64)
def _card(project: Project, scorecard_id: str) -> Card:
    return queries.result(project, NAME, scorecard_id, Scorecard).card


def _earlier(spec: ScorecardSpec, project: Project) -> Card | None:
    if spec.update is None:
        return None
    card = stored_card(project, spec.update)
    require_hedge(card)
    return card


def _kinds(spec: ScorecardSpec, dataset: Dataset, earlier: Card | None) -> dict[str, Kind]:
    dataset.column(spec.target, "number", "text", "boolean")
    for name in filter(None, (spec.weights, spec.counts)):
        dataset.column(name, "number")
    if earlier:
        columns.require_features(dataset, columns.kinds_of(earlier))
        return columns.kinds_of(earlier)
    types = {name: dataset.column(name).type for name in spec.features_in(dataset)}
    return {name: kind for name, kind in types.items() if kind != "timestamp"}


def check(spec: ScorecardSpec, project: Project) -> None:
    dataset = datasets.get(project, spec.dataset)
    spec.resolved(dataset, list(_kinds(spec, dataset, _earlier(spec, project))))
    if dataset.n_bytes <= _CHECKED_BYTES and not is_quick(spec, project):
        table = datasets.read(project, dataset.id, [spec.target, spec.weights, spec.counts])
        coding = coding_of(table[spec.target], spec.target, spec.bad_value)
        bad = outcomes_of(table[spec.target], coding)
        bad = training_set({"": Column("", bad)}, bad, table, spec).bad
        require_both_outcomes(bad[~np.isnan(bad)], spec.holdout)


def is_quick(spec: ScorecardSpec, project: Project) -> bool:
    dataset = datasets.get(project, spec.dataset)
    is_slow = spec.challengers or spec.model == "boosting" or spec.selection == "lasso"
    is_small = len(dataset.columns) <= _QUICK_FEATURES and not (spec.counts or spec.cuts)
    return is_small and not is_slow and dataset.n_rows * len(dataset.columns) <= _QUICK_CELLS


def fit(spec: ScorecardSpec, project: Project, progress: Progress = unwatched) -> Scorecard:
    dataset, earlier = datasets.get(project, spec.dataset), _earlier(spec, project)
    kinds = _kinds(spec, dataset, earlier)
    table = datasets.read(project, dataset.id, [*kinds, spec.target, spec.weights, spec.counts])
    coding = coding_of(table[spec.target], spec.target, spec.bad_value)
    features, skipped = columns.from_table(table, kinds), []
    if not (spec.features or spec.subscales or earlier):
        chosen = {
            dataset.column(n).name for n in (*spec.monotone, *spec.cuts, *spec.special_values)
        }
        skipped = [n for n in kinds if n not in chosen and is_identifier(features[n])]
        features = {name: column for name, column in features.items() if name not in skipped}
        skipped += [column.name for column in dataset.columns if column.type == "timestamp"]
    if not earlier:
        require_usable(features)
    book = training_set(features, outcomes_of(table[spec.target], coding), table, spec)
    known = ~np.isnan(book.bad)
    options = spec.resolved(dataset, list(features))
    loans = book if known.all() else book.take(known)
    if not spec.counts:
        loans = without_copies(loans)
    scorecard = develop(loans, coding, options, progress, earlier)
    warnings = [*_data_warnings(scorecard, book, len(loans), skipped), *scorecard.warnings]
    return scorecard.model_copy(update={"warnings": warnings})


def _data_warnings(
    scorecard: Scorecard, book: TrainingSet, n_loans: int, skipped: list[str]
) -> Iterator[Notice]:
    if skipped:
        names = named(skipped, 20)
        message = f"Left out as identifiers or dates: {names}. `features` can name an identifier."
        yield Notice(code="columns_skipped", message=message)
    if missing := int(np.isnan(book.bad).sum()):
        message = f"{missing:,} rows have no outcome and were left out."
        yield Notice(code="missing_outcomes", message=message)
    if copies := len(book) - missing - n_loans:
        message = (
            f"{copies:,} rows are copies of others, and count as extra weight on one row. If the "
            "bads were oversampled, the probabilities are too high: fit on the original rows."
        )
        yield Notice(code="copied_rows", message=message)
    if len(goods := scorecard.outcome.good_values) > 1:
        message = f"All of {named(goods, 20)} count as good."
        yield Notice(code="several_good_values", message=message)


def run(spec: ScorecardSpec, job: JobContext) -> Scorecard:
    return fit(spec, job.project, job.progress)
