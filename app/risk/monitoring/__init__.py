"""Watch a stream of errors for extreme values and for a tail that gets worse.

Drift is Roberts's (1966) statistic R ← (R + 1)·L, where L is a likelihood ratio: that of a value's
rank among normal errors and, if errors cluster in time, that of a whole spell among normal spells.
"""

from app.risk.monitoring.constants import FEWEST_RECENT, GROSS_CHANCE, LONGEST_PAUSE
from app.risk.monitoring.detector import Detector, Drift, Ended, Event, Extremes
from app.risk.monitoring.glitches import glitch_level, with_glitches
from app.risk.monitoring.review import (
    LevelBacktest,
    backtest,
    clearest_excess,
    is_contradicted,
    mean,
    share_above,
    since_change,
    stability,
)
from app.risk.monitoring.warm_up import early_level

__all__ = [
    "FEWEST_RECENT", "GROSS_CHANCE", "LONGEST_PAUSE", "Detector", "Drift", "Ended", "Event",
    "Extremes", "LevelBacktest", "backtest", "clearest_excess", "early_level", "glitch_level",
    "is_contradicted", "mean", "share_above", "since_change", "stability", "with_glitches",
]  # fmt: skip
