"""Fit a Cox model and say how far it can be trusted."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from pydantic import Field
from scipy import special

from app.risk.core import (
    Bools,
    Column,
    Estimate,
    Findings,
    Floats,
    InputError,
    Ints,
    Notice,
    Progress,
    Result,
    unwatched,
)
from app.risk.survival import checks, design
from app.risk.survival.cox import Cohort, fit_cox
from app.risk.survival.curves import SurvivalCurve, plot_times, survival_curve
from app.risk.survival.design import SurvivalFeature
from app.risk.survival.prediction import Predictor
from app.risk.survival.rows import complete_rows

_EVENTS_PER_TERM = 10


class CoxCoefficient(Result):
    name: str = Field(description="A feature, or `feature=level` against its first level.")
    coefficient: Estimate
    hazard_ratio: Estimate
    standard_error: float
    p_value: float
    proportionality_p_value: float | None = Field(description="Small if the effect drifts.")
    sd: float | None = Field(description="Of the term, unless it is only ever 0 or 1.")


class SurvivalModel(Findings):
    n: int
    n_events: int
    n_missing: int
    confidence: float
    features: list[SurvivalFeature]
    coefficients: list[CoxCoefficient]
    concordance: float
    log_likelihood: float
    p_value: float = Field(description="Of the likelihood ratio against a model without features.")
    proportionality_p_value: float | None
    curves: list[SurvivalCurve] = Field(description="All rows, then by fitted risk.")


def fit_survival(
    durations: Floats,
    events: Floats,
    covariates: Sequence[Column],
    *,
    penalty: float = 0.0,
    confidence: float = 0.95,
    progress: Progress = unwatched,
) -> tuple[SurvivalModel, Predictor]:
    """Fit h(t | x) = h₀(t)·exp(xβ) (Cox 1972). `events` is 1 or 0, and NaN is missing anywhere."""
    rows, omitted = complete_rows(durations, events, covariates)
    try:
        model, predictor = _fit(rows, durations, events, covariates, penalty, confidence, progress)
    except InputError as error:
        # What was left out is often the real cause.
        detail = " ".join([error.detail, *(notice.message for notice in omitted)])
        raise InputError(error.code, detail) from None
    return model.warned(*omitted, *_warnings(model)), predictor


def _fit(
    rows: Ints,
    durations: Floats,
    events: Floats,
    covariates: Sequence[Column],
    penalty: float,
    confidence: float,
    progress: Progress,
) -> tuple[SurvivalModel, Predictor]:
    if not events[rows].any():
        raise InputError(
            "no_events",
            f"event: none of the {len(rows):,} complete rows has an event, so there is no hazard "
            "to model. Check the column and `event_value`, or follow the rows for longer.",
        )
    rows = rows[np.argsort(durations[rows])]
    n_missing, durations = len(durations) - len(rows), durations[rows]
    cohort = Cohort.of(durations, events[rows] == 1)
    features, columns = zip(*(_observed(covariate[rows]) for covariate in covariates), strict=True)
    names = [term for feature in features for term in feature.terms()]
    terms = design.expand(columns)
    del columns
    is_flag = [((term == 0) | (term == 1)).all() for term in terms]
    means, sds = design.standardise(terms, names)

    fit = fit_cox(cohort, terms, names, penalty, progress)
    predictor, likelihood = Predictor.of(fit, means, sds), fit.likelihood
    drifts, overall_drift = checks.proportionality(fit) or ([None] * len(names), None)
    errors = np.sqrt(np.diag(fit.covariance)) / sds
    coefficients = [
        _coefficient(name, beta / sd, error, drift, None if flag else sd, confidence)
        for name, beta, error, drift, sd, flag in zip(
            names, likelihood.parameters, errors, drifts, sds, is_flag, strict=True
        )
    ]

    def curve(name: str, chosen: Bools) -> SurvivalCurve:
        group = Cohort.of(durations[chosen], cohort.events[chosen])
        times, risk = plot_times(group), np.sort(likelihood.risk[chosen])
        stride = len(risk) // 500 + 1
        fitted = predictor.mean_survival(risk[stride // 2 :: stride], times)
        return survival_curve(name, group, times, fitted, confidence)

    gain = max(likelihood.value - fit.null_log_likelihood, 0)
    model = SurvivalModel(
        n=len(rows),
        n_events=cohort.deaths.sum(),
        n_missing=n_missing,
        confidence=confidence,
        features=list(features),
        coefficients=coefficients,
        concordance=checks.concordance(cohort, likelihood.risk),
        log_likelihood=likelihood.value,
        p_value=special.chdtrc(len(names), 2 * gain),
        proportionality_p_value=overall_drift,
        curves=[curve(name, chosen) for name, chosen in _risk_groups(likelihood.risk)],
    )
    return model, predictor


def _observed(column: Column) -> tuple[SurvivalFeature, Column]:
    """The feature, and its column without the levels that no row has."""
    name, values = column.name, column.values
    if column.levels is None:
        return SurvivalFeature(name=name, span=(values.min(), values.max())), column
    seen = np.bincount(column.codes) > 0
    levels = list(compress(column.levels, seen))
    if len(levels) == 1:
        raise design.constant_feature(name)
    renumbered = Column(name, (seen.cumsum() - 1.0)[column.codes], levels)
    return SurvivalFeature(name=name, levels=levels), renumbered


def _coefficient(
    name: str, value: float, error: float, drift: float | None, sd: float | None, confidence: float
) -> CoxCoefficient:
    reach = special.ndtri((1 + confidence) / 2) * error
    with np.errstate(over="ignore"):
        ratios = np.exp([value, value - reach, value + reach])
    return CoxCoefficient(
        name=name,
        coefficient=Estimate.around(value, reach),
        hazard_ratio=Estimate.of(*ratios),
        standard_error=error,
        p_value=2 * special.ndtr(-abs(value / error)),
        proportionality_p_value=drift,
        sd=sd,
    )


def _risk_groups(risk: Floats) -> Iterator[tuple[str, Bools]]:
    """All rows, then their thirds by risk as far as ties allow."""
    yield "All rows", np.ones(len(risk), dtype=bool)
    risk = risk.round(10)
    low, high = np.quantile(risk, [1 / 3, 2 / 3])
    lower = (risk < low) | (risk == risk.min())
    higher = ((risk > high) | (risk == risk.max())) & ~lower
    groups = {"Lower risk": lower, "Middle risk": ~lower & ~higher, "Higher risk": higher}
    yield from ((name, rows) for name, rows in groups.items() if rows.any() and not rows.all())


def _warnings(model: SurvivalModel) -> Iterator[Notice]:
    if model.n_events < _EVENTS_PER_TERM * len(model.coefficients):
        yield Notice(
            code="few_events",
            message=f"{model.n_events:,} events are few for {len(model.coefficients)} "
            "coefficients, so effects and concordance are likely overstated. Use fewer features "
            "or a penalty.",
        )
    if model.proportionality_p_value is not None and model.proportionality_p_value < 0.05:
        worst = min(model.coefficients, key=lambda term: term.proportionality_p_value or 0)
        yield Notice(
            code="hazards_not_proportional",
            message=f"Effects change over time, most clearly that of {worst.name!r}. Read the "
            "hazard ratios as averages over the follow-up.",
        )
