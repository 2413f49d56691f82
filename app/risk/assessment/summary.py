"""Turn the played rounds into findings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from app.risk.assessment import causes
from app.risk.assessment.bounds import capped_fit
from app.risk.assessment.clusters import inflation, mean_estimate
from app.risk.assessment.held_out import check_held_out
from app.risk.assessment.models import Learner
from app.risk.assessment.results import Assessment, ModelAssessment, ModelComparison
from app.risk.assessment.rounds import Played
from app.risk.assessment.tail import fit_errors
from app.risk.assessment.tally import Tally
from app.risk.assessment.trial import Trial
from app.risk.tails.options import TailOptions
from app.risk.tails.results import TailFit
from app.risk.types import InputError, Notice

_RARE_CLASS = 10
_FEW_GROUPS = 20
_FEWEST_UNITS = 40
_EXACT = 1e-9


def summarise(
    trial: Trial, played: Played, options: TailOptions, datasets: Iterable[str], *, listed: bool
) -> Assessment:
    """`datasets` names where each model's errors are kept. It is read as late as can be."""
    names = _names(trial.learners)
    found = [_assess(trial, played, place, options, name) for place, name in enumerate(names)]
    models = [
        model.model_copy(update={"errors_dataset": dataset})
        for model, dataset in zip(found, datasets, strict=True)
    ]
    own = [
        Notice(code=notice.code, message=f"{model.name}: {notice.message}") if listed else notice
        for model in models
        for notice in model.warnings
    ]
    return Assessment(
        **{**dict(models[0]), "warnings": [*trial.notices, *_table_notices(trial, played), *own]},
        target=trial.outcome.name,
        features=[variable.name for variable in trial.variables],
        classes=trial.outcome.levels,
        loss=trial.loss,
        largest_loss=trial.largest_loss if np.isfinite(trial.largest_loss) else None,
        split=trial.splitter.type,
        confidence=options.confidence,
        n_rows=len(played.tallies[0].tested),
        rounds=played.rounds,
        models=models if listed else [],
        comparisons=list(_comparisons(trial, played, models, options.confidence)),
    )


def _names(learners: Sequence[Learner]) -> list[str]:
    names = [learner.name or learner.type for learner in learners]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} {at}" for at, name in enumerate(names, 1)]


def _assess(
    trial: Trial, played: Played, place: int, options: TailOptions, name: str
) -> ModelAssessment:
    tally = played.tallies[place]
    rows = tally.tested
    clusters, errors = trial.splitter.clusters[rows], tally.mean_error[rows]
    cut = causes.extreme_cut(errors)
    dependence = inflation(errors > cut, clusters)
    notices = list(_model_notices(trial, played, place))
    tail = _fit(tally, dependence, trial.largest_loss, options, notices)
    check = tail and check_held_out(tally.first, rows, trial, options, dependence)
    if check and not check.passed:
        message = (
            "A tail fitted to half of the rows was exceeded too often in the other half, so the "
            "levels may be too low. Look at `held_out` and at the weak segments."
        )
        notices.append(Notice(code="held_out_exceeded", message=message))
    return ModelAssessment(
        name=name,
        errors_dataset="",
        tail=tail,
        mean_error=mean_estimate(errors, clusters, options.confidence),
        worst_rows=causes.worst_rows(trial, tally),
        root_causes=causes.root_causes(trial, tally, cut, errors > cut, dependence),
        spread=played.spreads[place],
        held_out=check,
        round_maxima=tally.round_maxima,
        warnings=notices,
    )


def _fit(
    tally: Tally, dependence: float, most: float, options: TailOptions, notices: list[Notice]
) -> TailFit | None:
    """As many neighbouring rows as are worth one independent row count as one."""
    rows = tally.tested
    if dependence > 1 and len(rows) / dependence < _FEWEST_UNITS:
        message = (
            f"Large errors come in such runs that the rows are worth about "
            f"{len(rows) / dependence:.0f} independent ones, and the intervals are too narrow. "
            "Add groups or a longer history."
        )
        notices.append(Notice(code="strong_dependence", message=message))
    try:
        tail = fit_errors(tally, np.clip(len(rows) / _FEWEST_UNITS, 1, dependence), options)
    except InputError as error:
        largest = tally.first.max()
        message = (
            f"These errors have no tail to fit; the largest is {largest:.4g}, and "
            f"{np.mean(tally.first == largest):.1%} of them equal it. {error.detail}"
        )
        notices.append(Notice(code="no_tail", message=message))
        return None
    if np.isfinite(most):
        tail = capped_fit(tail, most, options)
    notices += tail.warnings
    return tail


def _comparisons(
    trial: Trial, played: Played, models: Sequence[ModelAssessment], confidence: float
) -> Iterator[ModelComparison]:
    if len(models) == 1:
        return
    rows, first = played.tallies[0].tested, played.tallies[0]
    clusters = trial.splitter.clusters[rows]
    level = np.quantile([tally.first for tally in played.tallies], 0.95)
    rates = [(tally.passes(rows) > level).mean(axis=0) for tally in played.tallies]
    for model, tally, rate in list(zip(models, played.tallies, rates, strict=True))[1:]:
        differences = (tally.mean_error - first.mean_error)[rows]
        yield ModelComparison(
            name=model.name,
            mean_error=mean_estimate(differences, clusters, confidence),
            level=level,
            exceedance_rate=mean_estimate(rate - rates[0], clusters, confidence),
        )


def _table_notices(trial: Trial, played: Played) -> Iterator[Notice]:
    splitter, labels = trial.splitter, trial.outcome.levels or ()
    if played.rounds < splitter.rounds_per_pass:
        message = f"Some rows were never held out; {splitter.rounds_per_pass} rounds reach them."
        yield Notice(code="rows_untested", message=message)
    if splitter.type == "grouped" and splitter.n_units < _FEW_GROUPS:
        message = f"{splitter.n_units} groups say little about how unlike them a new one may be."
        yield Notice(code="few_groups", message=message)
    sizes = np.bincount(trial.outcome.values.astype(int)) if labels else ()
    if rare := [label for label, size in zip(labels, sizes, strict=True) if size < _RARE_CLASS]:
        message = (
            f"Fewer than {_RARE_CLASS} rows have the class {', '.join(map(repr, rare[:10]))}, so "
            "those rows are likely to make up the tail. Add rows, or merge classes."
        )
        yield Notice(code="rare_classes", message=message)


def _model_notices(trial: Trial, played: Played, place: int) -> Iterator[Notice]:
    if not played.converged[place]:
        message = "Training stopped before it converged. Raise `max_iter`, or penalise more."
        yield Notice(code="not_converged", message=message)
    if not all(level.settled for level in played.spreads[place]):
        message = "The levels still depend on the splits (see `spread`); ask for more `rounds`."
        yield Notice(code="not_settled", message=message)
    tally, actual = played.tallies[place], trial.outcome.values
    misses = np.abs(actual - tally.mean_predicted)[tally.tested]
    if not trial.outcome.levels and misses.max() <= _EXACT * np.ptp(actual):
        message = (
            "Every prediction is exact, so the errors are only rounding. A feature probably gives "
            "the target away; if it will not be known in use, leave it out of `features`."
        )
        yield Notice(code="exact_fit", message=message)
    cap = trial.largest_loss
    capped = np.count_nonzero(tally.max_error >= cap - 1e-9)
    if trial.loss == "log_loss" and capped:
        message = (
            f"In {capped:,} rows the model gave the actual class no chance at all. That log loss "
            f"is infinite and is counted as {cap:.1f}, so the tail shows this cap rather than the "
            "model. Use larger leaves or more neighbours, or the `brier` loss."
        )
        yield Notice(code="certain_and_wrong", message=message)
