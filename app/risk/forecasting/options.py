"""What a forecast is asked for."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.risk.core import Confidence, Number, Seed, Spec, Text
from app.risk.forecasting.garch import VolatilityModel

SeriesKind = Literal["losses", "returns", "prices"]

LEAST_HISTORY = 250
# Rarer sums are reached by too few simulated paths.
_LEAST_SIMULATED_ALPHA = 1e-4

Weight = Annotated[Number, Field(ge=-1e30, le=1e30)]


class ForecastOptions(Spec):
    series: SeriesKind = Field(
        "losses", description="A loss is minus a return, or a price's fall as a fraction."
    )
    alphas: list[Annotated[Number, Field(ge=1e-9, le=0.25)]] = Field(
        [0.01], min_length=1, max_length=20, description="Tail probabilities of the VaR."
    )
    horizon: int = Field(
        1, strict=True, ge=1, le=260, description="The loss is that of so many steps together."
    )
    portfolio: Annotated[dict[Text, Weight], Field(min_length=1, max_length=200)] | None = Field(
        None,
        description="In place of `column`: columns, each with the share or the amount of money "
        "held in it. A short position is negative.",
    )
    model: VolatilityModel = Field(
        "gjr", description="`gjr` lets losses and gains stir the volatility differently."
    )
    window: int = Field(
        5000, strict=True, ge=LEAST_HISTORY, le=100_000, description="Latest losses in each fit."
    )
    backtest: int = Field(
        0, strict=True, ge=0, le=20_000, description="Also forecast this many of the last steps."
    )
    confidence: Confidence = 0.95
    seed: Seed = Field(0, description="Of the paths over a horizon. One step draws nothing.")

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if self.horizon > 1 and min(self.alphas) < _LEAST_SIMULATED_ALPHA:
            raise ValueError(f"With a horizon, give alphas of {_LEAST_SIMULATED_ALPHA} or more")
        if self.portfolio and not any(self.portfolio.values()):
            raise ValueError("Give the portfolio a weight other than 0")
        return self

    @property
    def weights(self) -> list[float]:
        return list(self.portfolio.values()) if self.portfolio else [1.0]

    @property
    def capital(self) -> float:
        """What there is to lose. A fall in prices leaves less of it; other losses just add up."""
        is_held = self.series == "prices" and min(self.weights) >= 0
        return sum(self.weights) if is_held else math.inf
