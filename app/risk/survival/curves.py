"""Kaplan–Meier curves, thinned to what a plot can show."""

import numpy as np
from pydantic import Field
from scipy import special

from app.risk.core import Estimate, Floats, Result
from app.risk.survival.cox import Cohort

_POINTS = 120


class SurvivalCurve(Result):
    """The share still without an event, with a pointwise band."""

    name: str
    n: int
    n_events: int
    median: Estimate | None = Field(description="When half have had the event, if they have.")
    times: list[float]
    survival: list[float]
    lower: list[float]
    upper: list[float]
    fitted: list[float] = Field(description="What the model expects of the same rows.")


def kaplan_meier(cohort: Cohort) -> Floats:
    """S(t) = Π(1 − d/n) at each distinct time."""
    return np.cumprod(1 - cohort.deaths / cohort.at_risk, dtype=np.float64)


def plot_times(cohort: Cohort) -> Floats:
    """The event times, or an even choice of them, and the end of follow-up."""
    times = cohort.times[cohort.deaths > 0]
    chosen = np.linspace(0, len(times) - 1, min(len(times), _POINTS)).round().astype(np.int64)
    return np.union1d(times[chosen], cohort.times[-1:])


def survival_curve(
    name: str, cohort: Cohort, times: Floats, fitted: Floats, confidence: float
) -> SurvivalCurve:
    """The band is Greenwood's, on the scale of log(−log S)."""
    survival, at_risk = kaplan_meier(cohort), cohort.at_risk
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(cohort.deaths / at_risk / (at_risk - cohort.deaths)))
        power = np.exp(special.ndtri((1 + confidence) / 2) * error / -np.log(survival))
        lower, upper = survival**power, survival ** (1 / power)
    # Greenwood's variance says nothing before the first event or after the last survivor.
    lower = np.where(survival == 1, ((1 - confidence) / 2) ** (1 / at_risk), lower)
    if survival[-1] == 0:
        lower[-1], upper[-1] = 0, upper[-2] if len(upper) > 1 else 1

    def halfway(curve: Floats) -> float:
        reached = curve <= 0.5 + 1e-12
        return float(cohort.times[reached.argmax()]) if reached.any() else np.inf

    median = Estimate.of(halfway(survival), halfway(lower), halfway(upper))
    shown = np.searchsorted(cohort.times, times, side="right")
    return SurvivalCurve(
        name=name,
        n=len(cohort.events),
        n_events=cohort.deaths.sum(),
        median=median if median.estimate < np.inf else None,
        times=times.tolist(),
        survival=np.append(1.0, survival)[shown].tolist(),
        lower=np.append(lower[0], lower)[shown].tolist(),
        upper=np.append(1.0, upper)[shown].tolist(),
        fitted=fitted.tolist(),
    )
