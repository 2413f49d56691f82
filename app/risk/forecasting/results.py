"""What a forecast reports."""

from pydantic import Field

from app.risk.core import Estimate, Findings, Real, Result
from app.risk.forecasting.calibration import BreachTests
from app.risk.forecasting.garch import VolatilityModel
from app.risk.forecasting.path import VarPath


class HoldingShare(Result):
    column: str
    weight: float
    share: Estimate = Field(description="Of the expected shortfall. A hedge has a negative one.")


class Backtest(BreachTests):
    alpha: float
    static: BreachTests = Field(description="The same for the tail of the unfiltered losses.")


class NextStep(Result):
    """The loss of all the horizon's steps together."""

    alpha: float
    var: Estimate
    expected_shortfall: Estimate
    static_var: Real = Field(description="From the tail of the unfiltered losses, for comparison.")
    contributions: list[HoldingShare] = Field([], description="A portfolio's; they add up to 1.")


class GarchParameters(Result):
    """xₜ = constant + lag·xₜ₋₁ + eₜ, and Var(eₜ) = omega + alpha·eₜ₋₁² + beta·Var(eₜ₋₁)."""

    model: VolatilityModel
    constant: float
    lag: float
    omega: float
    alpha_after_loss: float
    alpha_after_gain: float
    beta: float
    persistence: float = Field(description="How much of a rise in variance is left a step later.")


class ResidualTail(Result):
    n: int
    threshold: float
    exceedance_rate: float
    shape: Estimate
    scale: float
    autocorrelation_p_value: float = Field(description="Ljung–Box, on the residuals.")
    clustering_p_value: float = Field(description="Ljung–Box, on their sizes.")


class Forecast(Findings):
    n: int
    n_missing: int
    n_fitted: int = Field(description="How many of the latest losses the forecast rests on.")
    confidence: float
    horizon: int = 1
    column: str | None = None
    are_fractions: bool = Field(False, description="Whether losses are fractions of the value.")
    next: list[NextStep]
    mean: float = Field(description="Of the next step's loss.")
    volatility: Estimate = Field(description="The SD of the next step's loss.")
    typical_volatility: float = Field(description="The median over the fitted losses.")
    garch: GarchParameters
    residuals: ResidualTail
    backtest: list[Backtest]
    path: VarPath = Field(description="The backtest or, without one, the latest single steps.")
