"""A tail fit as it is stored and returned."""

from typing import Literal

from pydantic import Field

from app.risk.core import Estimate, Findings, Notice, Real, Result
from app.risk.tails.options import PeriodUnit


class ReturnLevel(Result):
    period: float
    level: Estimate


class ReturnLevelAndShortfall(ReturnLevel):
    expected_shortfall: Estimate = Field(description="The mean of the values beyond the level.")


class ExceedanceProbability(Result):
    value: float
    probability: Estimate


class WorstCase(Result):
    """With this confidence, no value within the horizon goes beyond the bound."""

    horizon: float
    confidence: float
    bound: Real


class GpdAnswers(Result):
    return_levels: list[ReturnLevelAndShortfall]
    exceedance_probabilities: list[ExceedanceProbability]
    worst_case: WorstCase


class GevAnswers(Result):
    return_levels: list[ReturnLevel]
    exceedance_probabilities: list[ExceedanceProbability]
    worst_case: WorstCase


class TailAnswers(Findings):
    gpd: GpdAnswers | None
    gev: GevAnswers | None


class ThresholdCandidate(Result):
    threshold: float
    n_exceedances: int
    statistic: float = Field(description="The selector's measure of misfit.")
    p_value: float | None = None
    cv: float | None = None
    shape: float | None = None


class GpdFit(GpdAnswers):
    threshold: float
    n_exceedances: int
    exceedance_rate: float
    shape: Estimate
    scale: Estimate
    log_likelihood: Real
    standard_errors: dict[str, float] | None = None
    end_point: Real = Field(description="Where the fitted tail ends; finite for a shape below 0.")
    candidates: list[ThresholdCandidate] = Field([], description="Tried by `cv_test` or `eqd`.")


class GevFit(GevAnswers):
    block_size: int | float
    n_blocks: int
    location: Estimate
    scale: Estimate
    shape: Estimate
    log_likelihood: Real
    standard_errors: dict[str, float] | None = None


class Clustering(Result):
    threshold: float
    extremal_index: float = Field(description="1 over the mean size of a burst of exceedances.")
    run_length: int = Field(description="A longer gap between exceedances starts a new cluster.")
    n_clusters: int
    clustered: bool = Field(description="Whether the index is lower than chance explains.")


class DataSummary(Result):
    """With `tail: "lower"` too, these describe the values as they were given."""

    minimum: float
    median: float
    quantile_95: float
    maximum: float


class ThresholdScan(Result):
    """Above a good threshold, the mean excess is linear and the other curves are level."""

    threshold: list[float]
    n_exceedances: list[float]
    mean_excess: list[float]
    residual_cv: list[float]
    shape: list[float]
    modified_scale: list[Real]


class ProbabilityPlot(Result):
    """Observed against fitted, as quantiles (QQ) and as probabilities (PP)."""

    observed: list[float]
    fitted: list[Real]
    observed_probability: list[float]
    fitted_probability: list[float]


class GoodnessOfFit(Result):
    test: Literal["anderson_darling"] = "anderson_darling"
    statistic: float
    p_value: float


class TailDiagnostics(Result):
    thresholds: ThresholdScan | None
    gpd_plot: ProbabilityPlot | None
    gev_plot: ProbabilityPlot | None
    goodness_of_fit: GoodnessOfFit | None
    models_agree: bool | None = Field(description="Whether their intervals overlap at all periods.")


class TailVerdict(Result):
    tail: Literal["heavy", "exponential", "bounded", "inconclusive"]
    risk: Literal["high", "medium", "low", "inconclusive"]
    summary: str


class ModelSketch(Result):
    """Weighted points that give the same likelihood as the data, and the models to average."""

    values: list[float]
    weights: list[float]
    choices: list[float] = Field(description="Thresholds, or block sizes.")
    shares: list[float] = Field(description="The weight of each choice.")
    all_blocks: bool = Field(False, description="The points are the sample, not its maxima.")
    extremal_index: float = 1.0
    hedge_threshold: float | None = Field(
        None, description="Beyond this, the intervals allow for a heavier tail."
    )
    typical_top: float | None = Field(
        None, description="With repeats: the usual maximum of one value per row."
    )


class TailSketch(Result):
    """All that queries need of the data, which are negated for a lower tail."""

    tail_probabilities: list[float]
    quantiles: list[float]
    resolution: float = Field(description="The step to which the values are rounded, or 0.")
    gpd: ModelSketch | None
    gev: ModelSketch | None


class TailSettings(Result):
    method: Literal["auto", "mle"]
    tail: Literal["upper", "lower"]
    confidence: float
    bootstrap: int
    seed: int
    period_unit: PeriodUnit
    values_per_unit: float

    @property
    def sign(self) -> float:
        """Turns the caller's values into those of an upper tail, and back."""
        return 1.0 if self.tail == "upper" else -1.0


class TailFit(Findings):
    n: int
    n_missing: int
    n_effective: float = Field(description="How many independent values the data are worth.")
    verdict: TailVerdict
    gpd: GpdFit | None
    gev: GevFit | None
    data: DataSummary
    clustering: Clustering | None
    groups: "list[GroupFit] | None" = None
    diagnostics: TailDiagnostics | None
    settings: TailSettings
    sketch: TailSketch

    @property
    def main(self) -> GpdFit | GevFit:
        """The GPD, or the GEV where only that was fitted."""
        model = self.gpd or self.gev
        assert model is not None
        return model


class GroupFit(Result):
    name: str
    fit: TailFit | None
    error: Notice | None = Field(None, description="Why this group has no fit.")
