"""Watch a stream of errors for extreme values and for a tail that gets worse.

Drift is Roberts's (1966) statistic R ← (R + 1)·L, where L is the likelihood ratio of a value's rank
among normal errors. An unchanged stream takes T values or more, on average, to bring R to T.
"""

from app.risk.monitoring.detector import Detector, Drift, Ended, Extremes
from app.risk.monitoring.review import LevelBacktest, backtest, clearest_excess, stability

__all__ = [
    "Detector", "Drift", "Ended", "Extremes", "LevelBacktest", "backtest", "clearest_excess",
    "stability",
]  # fmt: skip
