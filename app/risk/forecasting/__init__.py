"""Risk that changes with time: a GARCH filter with a generalised Pareto tail."""

from app.risk.forecasting.backtest import Backtest
from app.risk.forecasting.calibration import BreachTests
from app.risk.forecasting.forecaster import Forecast, ForecastOptions, forecast
from app.risk.forecasting.losses import require_history
from app.risk.forecasting.path import VarPath

__all__ = [
    "Backtest", "BreachTests", "Forecast", "ForecastOptions", "VarPath", "forecast",
    "require_history",
]  # fmt: skip
