"""Watch a stream of errors for extreme values and for a tail that gets worse."""

from app.risk.monitoring.detector import Detector, Drift, Ended, Extremes
from app.risk.monitoring.review import LevelBacktest, backtest, clearest_excess, stability

__all__ = [
    "Detector", "Drift", "Ended", "Extremes", "LevelBacktest", "backtest", "clearest_excess",
    "stability",
]  # fmt: skip
