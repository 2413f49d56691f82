"""Fit a scorecard on a stored dataset."""

import functools
import re
from collections.abc import Callable, Iterator

import numpy as np
import sqlalchemy as sa

from app.datasets import store
from app.datasets.description import Dataset
from app.features.scorecards import columns
from app.features.scorecards.outcomes import coding_of, outcomes_of, weighted_book
from app.features.scorecards.report import report
from app.features.scorecards.spec import ScorecardSpec
from app.infra.database import Database
from app.infra.services import Services
from app.jobs import queries
from app.jobs.analysis import Analysis
from app.jobs.context import JobContext
from app.jobs.tables import Status, jobs
from app.risk.credit.book import Book, Categories, Column, Kind
from app.risk.credit.card import Card
from app.risk.credit.copies import without_copies
from app.risk.credit.development import Scorecard, develop, require_both_outcomes
from app.risk.credit.logistic import Design
from app.risk.credit.mixtures import require_hedge
from app.risk.credit.scoring import compile_kernels
from app.risk.types import InputError, Notice

MAX_CATEGORIES = 10_000
_QUICK_CELLS, _QUICK_FEATURES = 100_000, 15
# A larger dataset's target is read by the worker alone.
_CHECKED_BYTES = 32 * 2**20
_LONGEST_SCALE = 1000
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|number|index)([\W_]|$))|[a-z](Id|ID)$")

EXAMPLE = {
    "dataset": "sample:loans",
    "target": "defaulted",
    "monotone": {"income": "decreasing", "assets": "decreasing", "utilisation": "increasing"},
}
_SUBSCALES = {
    "means": ["income", "assets", "home", "age"],
    "conduct": ["utilisation", "late_payments"],
    "loan": ["amount", "purpose"],
}
_HAS_SUCCEEDED = sa.select(jobs.c.id).where(
    jobs.c.id == sa.bindparam("id"), jobs.c.status == Status.SUCCEEDED
)


def stored_card(database: Database, scorecard_id: str) -> Card:
    """Parsed once, but looked up every time: any process may have deleted it since."""
    with database.read() as connection:
        exists = connection.scalar(_HAS_SUCCEEDED, {"id": scorecard_id})
    if not exists:
        queries.succeeded(database, SCORECARDS.name, scorecard_id)  # Raises, with the reason.
    return _card(database, scorecard_id)


@functools.lru_cache(maxsize=64)
def _card(database: Database, scorecard_id: str) -> Card:
    return queries.result_of(database, SCORECARDS, scorecard_id).card


def _earlier(spec: ScorecardSpec, database: Database) -> Card | None:
    if spec.update is None:
        return None
    card = queries.referenced_result(database, SCORECARDS, spec.update, "update").card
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


def check(spec: ScorecardSpec, services: Services) -> None:
    dataset = store.describe(services.database, spec.dataset)
    spec.resolved(dataset, list(_kinds(spec, dataset, _earlier(spec, services.database))))
    if dataset.n_bytes <= _CHECKED_BYTES and not is_quick(spec, services):
        table = columns.read(services.database, dataset, [spec.target, spec.weights, spec.counts])
        coding = coding_of(table[spec.target], spec.target, spec.bad_value)
        bad = outcomes_of(table[spec.target], coding)
        bad = weighted_book({spec.target: bad}, {}, bad, table, spec).bad
        require_both_outcomes(bad[~np.isnan(bad)], spec.holdout)


def is_quick(spec: ScorecardSpec, services: Services) -> bool:
    dataset = store.describe(services.database, spec.dataset)
    is_slow = spec.challengers or spec.model == "boosting" or spec.selection == "lasso"
    is_small = len(dataset.columns) <= _QUICK_FEATURES and not (spec.counts or spec.cuts)
    return is_small and not is_slow and dataset.n_rows * len(dataset.columns) <= _QUICK_CELLS


def _is_identifier(name: str, column: Column, n_rows: int) -> bool:
    """Text that few rows share, or distinct whole numbers that are a run or are named as a key."""
    if isinstance(column, Categories):
        return len(column.names) > min(MAX_CATEGORIES, max(n_rows / 2, 20))
    if n_rows <= 20 or not (np.isfinite(column) & (column == np.floor(column))).all():
        return False
    is_run = float(column.max()) - float(column.min()) == n_rows - 1
    # A short run in any other place or order may be a measure, such as an age.
    is_run &= n_rows > _LONGEST_SCALE or bool(column[0] in (0, 1) and (np.diff(column) == 1).all())
    return bool(is_run or _KEY_NAME.search(name)) and len(np.unique(column)) == n_rows


def fit(
    spec: ScorecardSpec,
    database: Database,
    progress: Callable[[int, int], None] = lambda _done, _total: None,
) -> Scorecard:
    dataset, earlier = store.describe(database, spec.dataset), _earlier(spec, database)
    kinds = _kinds(spec, dataset, earlier)
    table = columns.read(database, dataset, [*kinds, spec.target, spec.weights, spec.counts])
    coding = coding_of(table[spec.target], spec.target, spec.bad_value)
    features, skipped = columns.from_table(table, kinds), []
    if not (spec.features or spec.subscales or earlier):
        named = {dataset.column(n).name for n in (*spec.monotone, *spec.cuts, *spec.special_values)}
        skipped = [
            n for n in kinds if n not in named and _is_identifier(n, features[n], dataset.n_rows)
        ]
        features = {name: column for name, column in features.items() if name not in skipped}
        skipped += [column.name for column in dataset.columns if column.type == "timestamp"]
    if not earlier:
        _require_usable(features)
    book = weighted_book(features, kinds, outcomes_of(table[spec.target], coding), table, spec)
    known = ~np.isnan(book.bad)
    options = spec.resolved(dataset, list(features))
    loans = book if known.all() else book.take(known)
    if not spec.counts:
        loans = without_copies(loans)
    scorecard = develop(loans, coding, options, progress, earlier)
    warnings = [*_data_warnings(scorecard, book, len(loans), skipped), *scorecard.warnings]
    return scorecard.model_copy(update={"warnings": warnings})


def _require_usable(features: dict[str, Column]) -> None:
    if not features:
        raise InputError(
            "feature_count", "features: every other column is an identifier or a date."
        )
    for name, column in features.items():
        if isinstance(column, Categories) and len(column.names) > MAX_CATEGORIES:
            detail = f"{name!r} has over {MAX_CATEGORIES:,} categories; group them or leave it out."
            raise InputError("too_many_categories", detail)


def _data_warnings(
    scorecard: Scorecard, book: Book, n_loans: int, skipped: list[str]
) -> Iterator[Notice]:
    if skipped:
        names = ", ".join(map(repr, skipped[:20]))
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
        message = f"All of {', '.join(repr(label)[:60] for label in goods)} count as good."
        yield Notice(code="several_good_values", message=message)


def run(spec: ScorecardSpec, job: JobContext) -> Scorecard:
    return fit(spec, job.database, job.progress)


def warm() -> None:
    compile_kernels()
    Design(1).gram(Design(1).times(np.ones(1)))


SCORECARDS = Analysis(
    name="scorecards",
    description="Fit a credit scorecard: a short table of points that gives each applicant's "
    "probability of default, and says why in percentage points.",
    spec=ScorecardSpec,
    result=Scorecard,
    run=run,
    report=report,
    check=check,
    is_quick=is_quick,
    examples={
        "Simulated loans": EXAMPLE,
        "The classic WOE card": {**EXAMPLE, "model": "woe"},
        "Subscales": {**EXAMPLE, "subscales": _SUBSCALES},
    },
)
