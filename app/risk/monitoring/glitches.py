"""Values that stand so far from all others that they cannot be of the same law."""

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
    LEAST_GAP_BY_SHARE,
    MOST_GAPS,
)


def fences(values: Floats) -> tuple[float, float]:
    """The values between these are no glitches."""
    return -glitch_level(-values), glitch_level(values)


def with_glitches(probabilities: Floats, quantiles: Floats, size: int) -> Floats | None:
    """So many values with these descending quantiles, if some of them are glitches.

    Nothing is drawn into the gap beside a glitch, as a plain interpolation would.
    """
    repeats = np.maximum(np.diff(np.ceil(probabilities * size), prepend=0), 1)
    floor, ceiling = fences(quantiles.repeat(repeats.astype(int)))
    if (genuine := (floor <= quantiles) & (quantiles <= ceiling)).all():
        return None
    wanted, logs = np.log((np.arange(size) + 0.5) / size), np.log(probabilities)
    values: Floats = np.interp(wanted, logs[genuine], quantiles[genuine])
    values[(wanted < logs[genuine][0] - 1e-9) & ~genuine[0]] = quantiles[0]
    return values


def glitch_level(values: Floats, chance: float = GLITCH_CHANCE) -> float:
    """What the large glitches, if any, are above.

    By Rényi's representation, the i-th gap between the logarithms of a Pareto tail's largest
    values, times i, is exponential with the same mean for every i. Lighter tails have smaller gaps
    at the top. Each of the first gaps is compared with the mean of those below it, by an F test.
    Sizes are measured from the lower quartile, which no glitch at the other end can move.
    """
    # Halved, so that no difference can overflow.
    halves, n = np.sort(values)[::-1] / 2, len(values)
    origin = float(halves[-1 - (n - 1) // 4])
    logs = np.log(halves[halves > origin] - origin)
    gaps = -np.diff(logs)
    counts = np.arange(1, len(logs))
    least = np.select(
        [counts <= min(FEW_GLITCHES, max(n // 10, 1))]
        + [counts <= share * n for share in LEAST_GAP_BY_SHARE],
        np.log([LEAST_GAP, *LEAST_GAP_BY_SHARE.values()]).tolist(),
        math.inf,
    )
    n_gaps = min(max(n // 4, FEWEST_GAPS), MOST_GAPS)
    for count in counts[(gaps > least) & (counts <= len(gaps) - FEWEST_GAPS)][::-1]:
        below = (gaps * counts)[count:][:n_gaps]
        unlikely = below.sum() * (chance ** (-1 / len(below)) - 1) / count
        needed = min(max(unlikely, least[count - 1]), math.log(CERTAIN_GAP))
        if gaps[count - 1] > needed:
            return min(2 * (origin + math.exp(logs[count] + needed)), sys.float_info.max)
    return math.inf
