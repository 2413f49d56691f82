"""Sets of (location, scale, shape) that the data allow, on the scale of `likelihood`."""

import math

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.tails.likelihood import (
    best_scale,
    evaluate,
    largest_scale,
    parameters,
    span,
    transform,
)


@kernel
def contour(y: Floats, w: Floats, maxima: bool, drop: float) -> Floats:
    """Points all round the region whose log-likelihood is within `drop` of the greatest.

    The range of any quantity over them is its profile-likelihood interval.
    """
    low, high, floor = span(y, w, maxima, drop)
    rows, columns = (96, 48) if maxima else (512, 2)
    z, ends, count = np.empty(len(y)), np.empty(2), w.sum()
    points, filled = np.empty((3, rows * columns * 2)), 0
    for row in range(rows):
        s = _spaced(low, high, row / (rows - 1))
        transform(y, s, z)
        best, error = best_scale(z, w, s, maxima)
        for side in range(2):
            inside = best
            outside = min(best * math.exp((2 * side - 1) * 10 * error), largest_scale(s))
            for _ in range(20):
                middle = (inside + outside) / 2
                if evaluate(z, w, s, middle, maxima)[0] > floor:
                    inside = middle
                else:
                    outside = middle
            ends[side] = inside
        for column in range(columns):
            b = _spaced(ends[0], ends[1], column / (columns - 1))
            height, log_rate = evaluate(z, w, s, b, maxima)
            spare = max(height - floor, 1e-12) / count
            for side in range(2):
                # Moving log λ by v costs count × (exp(v) − 1 − v).
                move = (2 * side - 1) * math.sqrt(2 * spare)
                for _ in range(3):
                    move -= (math.expm1(move) - move - spare) / math.expm1(move)
                found = parameters(s, b, log_rate + move if maxima else 0.0)
                points[0, filled], points[1, filled], points[2, filled] = found
                filled += 1
    return points


@kernel
def _spaced(low: float, high: float, fraction: float) -> float:
    """Denser at the ends, where the contour turns."""
    return low + (high - low) * (1 - math.cos(math.pi * fraction)) / 2
