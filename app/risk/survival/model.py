"""Fit a Cox model and say how far it can be trusted."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import numpy as np
from pydantic import Field
from scipy import special

from app.risk.survival import checks, design
from app.risk.survival.cox import Cohort, maximise
from app.risk.survival.curves import SurvivalCurve, plot_times, survival_curve
from app.risk.survival.design import Covariate, SurvivalFeature
from app.risk.survival.prediction import Predictor
from app.risk.survival.rows import complete_rows
from app.risk.types import Bools, Estimate, Findings, Floats, InputError, Ints, Notice, Result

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
    covariates: Sequence[Covariate],
    *,
    penalty: float = 0.0,
    confidence: float = 0.95,
    progress: Callable[[], object] = lambda: None,
) -> tuple[SurvivalModel, Predictor]:
    """Fit h(t | x) = h₀(t)·exp(xβ) (Cox 1972). `events` is 1 or 0, and NaN is missing anywhere."""
    rows, omitted = complete_rows(durations, events, covariates)
    try:
        model, predictor = _fit(rows, durations, events, covariates, penalty, confidence, progress)
    except InputError as error:
        # What was left out is often the real cause.
        detail = " ".join([error.detail, *(notice.message for notice in omitted)])
        raise InputError(error.code, detail) from None
    return model.model_copy(update={"warnings": [*omitted, *_warnings(model)]}), predictor


def _fit(
    rows: Ints,
    durations: Floats,
    events: Floats,
    covariates: Sequence[Covariate],
    penalty: float,
    confidence: float,
    progress: Callable[[], object],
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
    features, columns = zip(*(_observed(covariate, rows) for covariate in covariates), strict=True)
    names, terms = design.term_names(features), design.expand(features, columns)
    del columns
    is_flag = [((term == 0) | (term == 1)).all() for term in terms]
    means, sds = design.standardise(terms, names)

    fit = maximise(cohort, terms, names, penalty, progress)
    predictor, likelihood = Predictor.of(fit, means, sds), fit.likelihood
    drifts, overall_drift = checks.proportionality(fit) or ([None] * len(names), None)
    errors = np.sqrt(np.diag(fit.covariance)) / sds
    coefficients = [
        _coefficient(name, beta / sd, error, drift, None if flag else sd, confidence)
        for name, beta, error, drift, sd, flag in zip(
            names, likelihood.coefficients, errors, drifts, sds, is_flag, strict=True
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


def _observed(covariate: Covariate, rows: Ints) -> tuple[SurvivalFeature, Floats]:
    """The feature in the given rows, without the levels that none of them has."""
    values = covariate.values[rows]
    if covariate.levels is None:
        return SurvivalFeature(name=covariate.name, span=(values.min(), values.max())), values
    codes = values.astype(np.int64)
    seen = np.bincount(codes) > 0
    levels = list(compress(covariate.levels, seen))
    if len(levels) == 1:
        raise design.constant_feature(covariate.name)
    return SurvivalFeature(name=covariate.name, levels=levels), (seen.cumsum() - 1.0)[codes]


def _coefficient(
    name: str, value: float, error: float, drift: float | None, sd: float | None, confidence: float
) -> CoxCoefficient:
    reach = special.ndtri((1 + confidence) / 2) * error
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp([value, value - reach, value + reach])
    return CoxCoefficient(
        name=name,
        coefficient=Estimate(estimate=value, lower=value - reach, upper=value + reach),
        hazard_ratio=Estimate(estimate=ratio, lower=lower, upper=upper),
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
