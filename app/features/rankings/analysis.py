"""Rankings as jobs."""

import numpy as np

from app.features.assessments import ASSESSMENTS, one_error_per_row
from app.features.rankings.groups import count_rows, grouped_values
from app.features.rankings.report import report
from app.features.rankings.spec import AlternativeSpec, RankingSpec
from app.features.tail_fits import TAIL_FITS
from app.features.tail_fits.parameters import record_gpds
from app.features.tail_fits.source import count_values, load_values
from app.infra.database import Database
from app.infra.services import Services
from app.jobs.analysis import Analysis
from app.jobs.context import JobContext
from app.jobs.queries import referenced_result
from app.risk.ranking.alternatives import (
    Alternative,
    RankedTail,
    from_fit,
    from_parameters,
    from_values,
)
from app.risk.ranking.options import RankingOptions
from app.risk.ranking.rank import rank
from app.risk.ranking.results import Ranking, UnrankedGroup
from app.risk.types import InputError

_NAME = "rankings"
_QUICK_FITS = 24
_QUICK_VALUES = 200_000
_QUICK_DRAWS = 3_000_000


def _alternative(given: AlternativeSpec, spec: RankingSpec, database: Database) -> Alternative:
    name, basis = given.name, spec.chosen_basis
    try:
        if given.shape is not None:
            known = {field: getattr(given, field, None) for field in RankedTail.model_fields}
            return from_parameters(name, RankedTail.model_validate(known), spec, basis)
        if given.tail_fit is not None:
            fit = referenced_result(database, TAIL_FITS, given.tail_fit, "tail_fit")
            return from_fit(name, fit, spec, basis)
        if given.assessment is not None:
            return from_values(name, one_error_per_row(database, given.assessment), spec, basis)
        return from_values(name, load_values(given, database), spec, basis)
    except InputError as error:
        raise InputError(error.code, f"Alternative {name!r}: {error.detail}") from None


def _groups(spec: RankingSpec, job: JobContext) -> tuple[list[Alternative], list[UnrankedGroup]]:
    """One small group must not cost the caller the ranking of all the others."""
    alternatives, unranked = [], []
    groups = grouped_values(spec, job.database)
    for name, values in groups.items():
        job.progress(0, len(groups))
        try:
            alternatives.append(from_values(name, values, spec, spec.chosen_basis))
        except InputError as error:
            unranked.append(UnrankedGroup(name=name, reason=error.detail))
    if len(alternatives) < 2:
        why = "".join(f" {each.name!r}: {each.reason}" for each in unranked[:1])
        detail = f"group: a ranking needs two groups with a tail, and has {len(alternatives)}.{why}"
        raise InputError("too_few_groups", detail)
    return alternatives, unranked


def _run(spec: RankingSpec, job: JobContext) -> Ranking:
    if spec.alternatives is None:
        alternatives, unranked = _groups(spec, job)
        reused = set()
    else:
        alternatives, unranked = [], []
        for given in spec.alternatives:
            job.progress(0, len(spec.alternatives))
            alternatives.append(_alternative(given, spec, job.database))
        reused = {given.name for given in spec.alternatives if given.tail_fit or given.scale}
    fitted = {
        each.name: each.tail for each in alternatives if each.is_fitted and each.name not in reused
    }
    if fitted:
        job.on_commit(lambda connection: record_gpds(connection, fitted, _NAME, job.id))
    return rank(alternatives, spec, spec.chosen_basis, unranked, job.progress)


def _count(spec: RankingSpec, services: Services) -> int:
    """How many values there are. Refuses whatever the request names and cannot be used."""
    database, total = services.database, 0
    if spec.alternatives is None:
        return count_rows(spec, database)
    for index, given in enumerate(spec.alternatives):
        field = f"alternatives[{index}]"
        if given.tail_fit is not None:
            total += referenced_result(database, TAIL_FITS, given.tail_fit, f"{field}.tail_fit").n
        elif given.assessment is not None:
            found = referenced_result(
                database, ASSESSMENTS, given.assessment, f"{field}.assessment"
            )
            total += found.tail.n if found.tail else 0
        else:
            total += count_values(given, database)
    return total


def _is_quick(spec: RankingSpec, services: Services) -> bool:
    count = _count(spec, services)
    share = max(spec.tail_fraction, 0.2) if spec.threshold in (None, "auto") else 1
    # Each alternative costs a replicate about as much as 30 draws do.
    draws = spec.bootstrap * (count * share + 30 * len(spec.alternatives or range(12)))
    simulates = spec.threshold in ("cv_test", "eqd")
    # A dataset may hold many groups, each of which takes milliseconds to fit.
    few = len(spec.alternatives) <= _QUICK_FITS if spec.alternatives else count <= 5000
    return not count or (few and count <= _QUICK_VALUES and draws <= _QUICK_DRAWS and not simulates)


def warm() -> None:
    options, rng = RankingOptions(bootstrap=2), np.random.default_rng(0)
    pair = [from_values(name, rng.exponential(size=50), options, "level") for name in "ab"]
    rank(pair, options, "level")


RANKINGS = Analysis(
    name=_NAME,
    description="Rank models, sites or months by extreme risk, and find how sure the order is.",
    spec=RankingSpec,
    result=Ranking,
    run=_run,
    report=report,
    check=_count,
    is_quick=_is_quick,
    examples={
        "Sites": {"dataset": "sample:errors", "column": "error", "group": "site"},
        "Months, by VaR": {
            "dataset": "sample:returns",
            "column": "loss",
            "group": "date",
            "by": "month",
            "measure": "mean_var",
            "bootstrap": 2000,
        },
        "Known parameters": {
            "alternatives": [
                {"name": "North", "shape": -0.15, "scale": 11.3},
                {"name": "South", "shape": 0.05, "scale": 8.7},
                {"name": "West", "shape": 0.18, "scale": 3.3},
            ]
        },
    },
)
