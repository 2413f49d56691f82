"""Sets of (location, scale, shape) that the data allow, on the scale of `likelihood`."""

import math

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.tails.likelihood import (
    best_scale,
    evaluate,
    largest_scale,
    log_prior,
    parameters,
    span,
    transform,
)

_ROWS, _COLUMNS = 24, 11
# Multiples of these fill the unit square evenly (the plastic number's inverse powers).
_STRIDES = (0.7548776662466927, 0.5698402909980532)


@kernel
def posterior(y: Floats, w: Floats, maxima: bool, noise: Floats) -> Floats:
    """Equally likely draws, one per standard normal `noise`, which varies the GEV's λ.

    The density is tabulated over s and log b. Draws are spread evenly over its mass and within
    its cells, which is far more accurate than as many random ones.
    """
    low, high, _ = span(y, w, maxima, np.bool_(True), 8.0)
    z, mass = np.empty(len(y)), np.empty((_ROWS, _COLUMNS))
    log_b, log_rate = np.empty((_ROWS, _COLUMNS)), np.empty((_ROWS, _COLUMNS))
    step, top = (high - low) / (_ROWS - 1), -math.inf
    for row in range(_ROWS):
        s = low + row * step
        transform(y, s, z)
        b, error = best_scale(z, w, s, maxima)
        least = math.log(b) - 3.8 * error
        width = min(math.log(b) + 4.6 * error, math.log(largest_scale(s))) - least
        for column in range(_COLUMNS):
            log_b[row, column] = least + width * (column + 0.5) / _COLUMNS
            b = math.exp(log_b[row, column])
            height, log_rate[row, column] = evaluate(z, w, s, b, maxima)
            height += log_prior(s, b) + math.log(width)
            mass[row, column], top = height, max(top, height)
    cells, total = mass.ravel(), 0.0
    for cell in range(len(cells)):
        total += math.exp(cells[cell] - top)
        cells[cell] = total

    draws, cell, count = np.empty((3, len(noise))), 0, w.sum()
    for draw in range(len(noise)):
        while cells[cell] < total * (draw + 0.5) / len(noise):
            cell += 1
        down = cell // _COLUMNS + (draw * _STRIDES[0]) % 1 - 0.5
        across = cell % _COLUMNS + (draw * _STRIDES[1]) % 1 - 0.5
        # λ is Gamma distributed about its best value; its cube root is nearly normal.
        root = max(1 - 1 / (9 * count) + noise[draw] / (3 * math.sqrt(count)), 0.1)
        rate = _between(log_rate, down, across) + 3 * math.log(root) if maxima else 0.0
        b = math.exp(_between(log_b, down, across))
        draws[0, draw], draws[1, draw], draws[2, draw] = parameters(low + down * step, b, rate)
    return draws


@kernel
def _between(table: Floats, down: float, across: float) -> float:
    row, column = min(max(int(down), 0), _ROWS - 2), min(max(int(across), 0), _COLUMNS - 2)
    down, across = down - row, across - column
    upper: float = table[row, column] * (1 - across) + table[row, column + 1] * across
    lower: float = table[row + 1, column] * (1 - across) + table[row + 1, column + 1] * across
    return upper * (1 - down) + lower * down


@kernel
def contour(y: Floats, w: Floats, maxima: bool, drop: float) -> Floats:
    """Points all round the region whose log-likelihood is within `drop` of the greatest.

    The range of any quantity over them is its profile-likelihood interval.
    """
    low, high, floor = span(y, w, maxima, np.bool_(False), drop)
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
