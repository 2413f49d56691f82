"""What a caller should know before relying on a fit."""

from collections.abc import Iterator

import numpy as np

from app.risk.core import Notice
from app.risk.tails.fitting import Fitted, Fitting
from app.risk.tails.mle import LEAST_REGULAR_SHAPE
from app.risk.tails.query import extrapolation_notices
from app.risk.tails.results import GevFit, GpdFit, TailDiagnostics


def about(
    fitting: Fitting,
    gpd: Fitted[GpdFit] | None,
    gev: Fitted[GevFit] | None,
    evidence: TailDiagnostics | None,
) -> list[Notice]:
    fits = {name: one.result for name, one in (("GPD", gpd), ("GEV", gev)) if one}
    found = [*_about_data(fitting), *_about_fits(fitting, fits, evidence)]
    length = fitting.body.size / fitting.settings.values_per_unit
    return [
        *(Notice(code=code, message=message) for code, message in found),
        *extrapolation_notices(fitting.options, length, fitting.options.period_unit),
    ]


def _just_below(value: float) -> float:
    return value - abs(value) * 1e-15 - 1e-300


def _about_data(fitting: Fitting) -> Iterator[tuple[str, str]]:
    if missing := fitting.series.n_missing:
        yield "missing_values", f"{missing:,} missing values were left out."
    if fitting.resolution > 0.05 * np.ptp(fitting.body.quantile(np.array([0.02, 0.2]))):
        yield (
            "rounded_values",
            f"The values are rounded to steps of {fitting.resolution:.4g}. The fit is to the "
            "values before rounding, and intervals reach half a step further.",
        )
    sample = fitting.sample
    top = sample.values[0]
    below = sample.values[min(sample.count_above(_just_below(top)), len(sample.values) - 1)]
    at_top, down_to_next = (sample.weight_above(_just_below(value)) for value in (top, below))
    # Counts and rounded values tie at the top too, but less often than one step below it.
    if at_top >= max(5, 0.4 * down_to_next):
        yield (
            "capped_values",
            f"Many values equal the most extreme one, {fitting.settings.sign * top:g}. If "
            "they were cut off there, the true tail is worse than any fit to them can show.",
        )
    if fitting.clustering and fitting.clustering.clustered:
        if fitting.options.clustering == "decluster":
            effect = "The GPD is fitted to their peaks, so its periods lie between bursts."
        elif fitting.is_auto:
            effect = "The intervals are wider for it, and the worst case allows for it."
        else:
            effect = 'The intervals of method "mle" ignore this and are too narrow; use "auto".'
        index = fitting.clustering.extremal_index
        yield "clustered", f"Extremes come in bursts (extremal index {index:.2f}). {effect}"


def _about_fits(
    fitting: Fitting, fits: dict[str, GpdFit | GevFit], evidence: TailDiagnostics | None
) -> Iterator[tuple[str, str]]:
    for name, fit in fits.items():
        if not fitting.is_auto and fit.shape.estimate <= -1 + 1e-9:
            yield (
                "shape_at_boundary",
                f"The {name}'s likelihood has no interior maximum, so the fit is at the boundary: "
                'shape -1, ending at the most extreme value seen. Method "auto" is safer.',
            )
        elif not fitting.is_auto and fit.shape.estimate < LEAST_REGULAR_SHAPE:
            yield (
                "irregular_shape",
                f"The {name}'s shape is below -0.5, where standard errors do not exist and "
                'profile intervals are rough. Method "auto" is safer.',
            )
    if next(iter(fits.values())).shape.estimate >= 1:
        yield "infinite_mean", "The shape is 1 or more, so the mean and the shortfall are infinite."
    if fitting.tried and (p_value := fitting.tried[-1].p_value) is not None and p_value <= 0.1:
        yield "no_threshold_passed", "No threshold passed the CV test, so the last one is used."
    if evidence and evidence.goodness_of_fit and evidence.goodness_of_fit.p_value < 0.01:
        yield (
            "poor_fit",
            "The GPD fits the exceedances poorly (Anderson-Darling p < 0.01). Look at the QQ plot; "
            "a mixture of sources is better fitted per group.",
        )
    if evidence and evidence.models_agree is False:
        yield "models_disagree", "The GPD and the GEV disagree. Plan for the worse of the two."
