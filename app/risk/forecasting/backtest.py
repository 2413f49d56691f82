"""Forecast each of the last losses from those before it, refitting everything at every step."""

import numpy as np
from pydantic import Field

from app.risk.core import Floats, Progress
from app.risk.forecasting.calibration import BreachTests, judge
from app.risk.forecasting.garch import VolatilityModel
from app.risk.forecasting.volatility import Volatility
from app.risk.tails import level_and_shortfall

# Starting from the last fit is quick, but could follow a lesser peak of the likelihood for ever.
_COLD_START_EVERY = 50


class Backtest(BreachTests):
    alpha: float
    static: BreachTests = Field(description="The same for the tail of the unfiltered losses.")


def replay(
    losses: Floats,
    steps: int,
    window: int,
    alphas: Floats,
    model: VolatilityModel,
    progress: Progress,
) -> Floats:
    """Forecasts by method (filtered, static), α, measure (VaR, shortfall) and step."""
    forecasts = np.empty((2, len(alphas), 2, steps))
    fit = None
    for step, now in enumerate(range(len(losses) - steps, len(losses))):
        progress(step, steps)
        past = losses[max(now - window, 0) : now]
        fit = Volatility.fit(past, model, fit if step % _COLD_START_EVERY else None)
        mean, sd = fit.ahead()
        forecasts[0, ..., step] = mean + sd * level_and_shortfall(fit.filtered.residuals, alphas)
        forecasts[1, ..., step] = level_and_shortfall(past, alphas)
    return forecasts


def judge_both(losses: Floats, forecasts: Floats, alphas: Floats) -> list[Backtest]:
    seen = losses[-forecasts.shape[-1] :]
    return [
        Backtest(
            **dict(judge(seen, filtered[0], filtered[1], alpha)),
            alpha=alpha,
            static=judge(seen, static[0], static[1], alpha),
        )
        for alpha, filtered, static in zip(alphas, *forecasts, strict=True)
    ]
