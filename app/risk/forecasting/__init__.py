"""Risk that changes with time: a GARCH filter with the default tail model.

The next loss is μ + σ·Z, with μ and σ from the filter and the tail of Z from its residuals. So
VaR = μ + σ·VaR(Z), and likewise the expected shortfall (McNeil and Frey 2000).
"""

from app.risk.forecasting.calibration import BreachTests
from app.risk.forecasting.forecaster import forecast
from app.risk.forecasting.losses import require_history
from app.risk.forecasting.options import ForecastOptions
from app.risk.forecasting.path import VarPath
from app.risk.forecasting.results import Backtest, Forecast

__all__ = [
    "Backtest", "BreachTests", "Forecast", "ForecastOptions", "VarPath", "forecast",
    "require_history",
]  # fmt: skip
