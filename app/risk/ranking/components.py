"""An alternative's mean, SD and VaR, from a summary of its tail.

A summary describes the excess Y over a threshold, a GPD at the rate ζ, within the worst fraction f
of all values. Where ζ < f, the values between the two enter by their first two moments. Its
columns are named by the constants below.
"""

import math

import numpy as np
from scipy import special

from app.risk.core import Floats, kernel
from app.risk.tails import gpd

RATE, SHAPE, LOG_SCALE, BODY_SUM, BODY_SQUARES, BODY_VAR = range(6)
_LEAST_REFITTED = 3


@kernel
def summarise(worst: Floats, n: int, fraction: float, alpha: float, fit: bool, out: Floats) -> None:
    """Summarise n values, of which `worst` holds the largest, less the threshold and descending."""
    count = 0
    while fit and count < len(worst) and worst[count] > 0:
        count += 1
    scale, shape = 1.0, 0.0
    if count:
        scale, shape, _ = gpd.fit_mle(worst[:count])
    total, squares = 0.0, 0.0
    for index in range(count, min(math.ceil(fraction * n), len(worst))):
        share = min(fraction * n - index, 1.0)
        total += share * worst[index]
        squares += share * worst[index] ** 2
    place = min(alpha * (n - 1), len(worst) - 1.0)
    above, below = worst[int(place)], worst[math.ceil(place)]
    out[RATE], out[SHAPE], out[LOG_SCALE] = count / n, shape, math.log(scale)
    out[BODY_SUM], out[BODY_SQUARES] = total / n, squares / n
    out[BODY_VAR] = above + (place - int(place)) * (below - above)


@kernel
def resample(
    values: Floats,
    n: int,
    fraction: float,
    alpha: float,
    fit: bool,
    rng: np.random.Generator,
    out: Floats,
) -> None:
    """Fill each row of `out` with the summary of n draws from the descending `values`.

    Only the largest draws matter, and those can be drawn alone, in order, from standard
    exponentials E (Rényi 1953). Those to be fitted are a binomial number k, and the j-th of k
    sorted uniforms is (E₁ + … + Eⱼ) / (E₁ + … + Eₖ₊₁). Each further one lies deeper by E over the
    number that are left, in −log of the chance of a lesser value.
    """
    worst, needed, n_above, row = np.empty(n), max(fraction, alpha) * n + 2, 0, 0
    while fit and n_above < len(values) and values[n_above] > 0:
        n_above += 1
    rate = n_above / len(values)
    while row < len(out):
        count, total = rng.binomial(n, rate), 0.0
        if fit and count < _LEAST_REFITTED:
            continue
        for index in range(count):
            total += rng.standard_exponential()
            worst[index] = total
        step = n_above / (total + rng.standard_exponential())
        for index in range(count):
            worst[index] = values[min(int(worst[index] * step), n_above - 1)]
        depth = -math.log1p(-rate)
        while count < min(n, needed):
            depth += rng.standard_exponential() / (n - count)
            place = int((1 - math.exp(-depth)) * len(values))
            worst[count] = values[min(max(place, n_above), len(values) - 1)]
            count += 1
        summarise(worst[:count], n, fraction, alpha, fit, out[row])
        row += 1


def shapes_for_moment(shapes: Floats, limit: float, error: float, compared: int) -> Floats:
    """The shapes to read a moment from, since noise near its limit turns it into any number at all.

    The limit is 1 for the mean and ½ for the SD. Each shape is the median of a normal law of the
    true one, given that the moment is finite. A shape stands, and the moment is infinite, once it
    lies further past the limit than the largest of m `compared` errors would: √(2 log m) of them.
    """
    if not error:
        return shapes.copy()
    given_finite = shapes + error * special.ndtri(special.ndtr((limit - shapes) / error) / 2)
    by_chance = limit + error * math.sqrt(2 * math.log(max(compared, 2)))
    return np.where(shapes < by_chance, given_finite, shapes)


@kernel
def moments(
    summaries: Floats, mean_shapes: Floats, sd_shapes: Floats, fraction: float, alpha: float
) -> Floats:
    """The mean, SD and VaR of Y for each summary.

    Beyond the level q that it exceeds with chance p = min(ζ, f), Y − q is again a GPD, with the
    scale s = σ + ξq; its mean is s/(1 − ξ), and its variance is that squared over 1 − 2ξ.
    """
    found = np.empty((len(summaries), 3))
    for row in range(len(summaries)):
        rate, shape = summaries[row, RATE], summaries[row, SHAPE]
        scale, var = math.exp(summaries[row, LOG_SCALE]), summaries[row, BODY_VAR]
        total, squares = summaries[row, BODY_SUM], summaries[row, BODY_SQUARES]
        if rate > 0:
            share = min(rate, fraction)
            beyond = gpd.shortfall(share / rate, scale, mean_shapes[row])
            excess = beyond - gpd.level(share / rate, scale, mean_shapes[row])
            total += share * beyond
            squares += share * (beyond**2 + excess**2 / (1 - 2 * sd_shapes[row]))
            var = gpd.level(alpha / rate, scale, shape) if alpha < rate else min(var, 0.0)
        mean = total / fraction
        variance = max(squares / fraction - mean**2, 0.0) if sd_shapes[row] < 0.5 else math.inf
        found[row, 0], found[row, 1], found[row, 2] = mean, math.sqrt(variance), var
    return found
