"""Which errors are extreme while there is no baseline yet."""

import math

import numpy as np

from app.risk.core import Floats
from app.risk.monitoring.constants import FEWEST_DISTINCT, SMALLEST_FIT
from app.risk.monitoring.detector import Detector


def early_level(values: Floats, first: int, period: float) -> float:
    """The level that those from `first` on would meet, had the warm-up ended before their leap.

    A leap is a value twice as far from the median as any before it. Without one no fit is needed.
    """
    # Halved, so that no difference can overflow.
    halves, first = values / 2, max(first, SMALLEST_FIT)
    records = np.maximum.accumulate(halves)[first - 1 : -1]
    for leap in first + np.flatnonzero(halves[first:] - records > records - np.median(halves)):
        if len(np.unique(values[:leap])) >= FEWEST_DISTINCT:
            return Detector.from_baseline(values[:leap], period).level
    return math.inf
