"""Values that stand so far above all others that they cannot be of the same law."""

import math
import sys

import numpy as np

from app.risk.core import Floats
from app.risk.monitoring.constants import (
    CERTAIN_GAP,
    FEW_GLITCHES,
    FEWEST_GAPS,
    GLITCH_CHANCE,
    LEAST_GAP,
    LEAST_GAP_OF_MANY,
    MOST_GAPS,
    MOST_GLITCHES,
)


def glitch_level(values: Floats, chance: float = GLITCH_CHANCE) -> float:
    """What the glitches, if any, are above.

    By Rényi's representation, the i-th gap between the logarithms of a Pareto tail's largest
    values, times i, is exponential with the same mean for every i. Lighter tails have smaller gaps
    at the top. Each of the first gaps is compared with the mean of those below it, by an F test.
    """
    # Halved, so that no difference can overflow.
    halves = np.sort(values)[::-1] / 2
    sizes = halves[: MOST_GLITCHES + MOST_GAPS + 1] - halves[-1]
    logs = np.log(sizes[sizes > 0])
    gaps = -np.diff(logs) * np.arange(1, len(logs))
    n_gaps = min(max(len(values) // 4, FEWEST_GAPS), MOST_GAPS)
    most = max(min(FEW_GLITCHES, len(values) // 10), min(MOST_GLITCHES, len(values) // 100), 1)
    for count in range(min(most, len(gaps) - FEWEST_GAPS), 0, -1):
        below = gaps[count:][:n_gaps]
        unlikely = below.sum() * (chance ** (-1 / len(below)) - 1) / count
        least = LEAST_GAP if count <= FEW_GLITCHES else LEAST_GAP_OF_MANY
        needed = min(max(unlikely, math.log(least)), math.log(CERTAIN_GAP))
        if logs[count - 1] - logs[count] > needed:
            level = 2 * (float(halves[-1]) + math.exp(logs[count] + needed))
            return min(level, sys.float_info.max)
    return math.inf
