"""GPD and GEV parameters, and those that sum up the default model."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import exprel, ndtri

from app.risk.tails.curves import Curves
from app.risk.tails.dependence import FEWEST_EXCEEDANCES

# The middle one of the three levels is exceeded this many times less often than the first.
_MIDDLE = 4
_SHAPES = np.linspace(-1, 6, 281)
# Pairs of normal scores that fill the plane evenly: Fibonacci's lattice.
_SCORES = ndtri((np.outer([1, 144], np.arange(377)) % 377 + 0.5) / 377)


class Parameters(NamedTuple):
    """t(x) = rate · (1 + shape · (x − origin) / scale)^(−1/shape), as numbers or as arrays.

    For the GPD, t is the chance that a value exceeds x; for the GEV that chance is 1 − exp(−t).
    """

    origin: Any
    scale: Any
    shape: Any
    rate: Any

    def level(self, height: Any) -> Any:
        """Where t is `height`."""
        depth = np.log(self.rate / height)
        return self.origin + self.scale * depth * exprel(self.shape * depth)

    def height(self, value: Any) -> Any:
        reduced, shape = (value - self.origin) / self.scale, self.shape + 1e-100
        return self.rate * np.exp(-np.log1p(np.maximum(shape * reduced, -1)) / shape)


def gpd_through(curves: Curves, threshold: float, rate: float, n: float) -> Parameters:
    """Arrays of the parameters that the data allow, with the estimate last."""
    reach = max(rate * n, FEWEST_EXCEEDANCES)
    return _through(curves, threshold, rate, rate / _MIDDLE, rate / reach, reach)


def gev_through(curves: Curves, block_size: float, n: float) -> Parameters:
    reach = max(n / block_size, FEWEST_EXCEEDANCES)
    first, middle, last = -np.expm1(-1 / (block_size * np.array([1, _MIDDLE, reach])))
    locations = curves.unlimited(first, _SCORES[1, ::-1])
    found = _through(curves, locations[-1], first, middle, last, reach)
    return Parameters(locations, found.scale, found.shape, 1 / block_size)


def _through(
    curves: Curves, origin: float, first: float, middle: float, last: float, reach: float
) -> Parameters:
    """The last level varies as the model says, and the middle one as Rényi's spacings do."""
    near, far = math.log(_MIDDLE), math.log(reach)
    error = math.sqrt((_MIDDLE - 1) / max(curves.body.count_at(first), _MIDDLE)) / near
    to_middle = max(curves.unlimited(middle, _SCORES[0, :0])[0] - origin, 1e-300)
    middles = to_middle * np.exp(error * np.append(_SCORES[1], 0))
    # The way from the middle to the last level is independent of that to the middle.
    lasts = middles + np.maximum(curves.unlimited(last, _SCORES[0]) - origin - to_middle, 0)
    ratios = far * exprel(_SHAPES * far) / (near * exprel(_SHAPES * near))
    shapes = np.interp(np.log(lasts / middles), np.log(ratios), _SHAPES)
    return Parameters(origin, lasts / (far * exprel(shapes * far)), shapes, first)
