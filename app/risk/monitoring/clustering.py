"""How many successive errors carry as much evidence as one independent error would.

Each stretch of 1,000 values gets an analysis of variance: the variance of block sums of a score,
over what independent values would give. The median over recent stretches is moved neither by a
drift, which shifts a stretch's mean, nor by an incident, which spoils only the two at its ends.
"""

import math
from typing import Any

import numpy as np

from app.risk.core import kernel

STRETCH = 1000
STRETCHES_KEPT = 15
_BLOCKS = (5, 25, 125)
_SIGNIFICANT = 3.0
# False alarms come from the worst bursts, which outrun the typical variance by about this much.
_MARGIN = 2.5

CLUSTERING = np.dtype(
    [
        ("discount", "<f8"),
        ("n", "<i8"),
        ("total", "<f8"),
        ("squares", "<f8"),
        ("block_sum", "<f8", len(_BLOCKS)),
        ("block_squares", "<f8", len(_BLOCKS)),
        ("ratios", "<f4", (len(_BLOCKS), STRETCHES_KEPT)),
    ]
)


@kernel
def observe(clustering: Any, surprise: float) -> None:
    """Take the next value's −log p, where p is its tail probability."""
    # Capped, so that no single value dominates its stretch.
    score = min(surprise, 6.0)
    clustering.n += 1
    clustering.total += score
    clustering.squares += score * score
    carried = score
    for level in range(len(_BLOCKS)):
        clustering.block_sum[level] += carried
        if clustering.n % _BLOCKS[level]:
            return
        carried, clustering.block_sum[level] = clustering.block_sum[level], 0.0
        clustering.block_squares[level] += carried * carried
    if clustering.n % STRETCH == 0:
        _end_stretch(clustering)


@kernel
def _end_stretch(clustering: Any) -> None:
    stretches = clustering.n // STRETCH
    kept = min(stretches, STRETCHES_KEPT)
    centre = clustering.total**2 / STRETCH
    variance = (clustering.squares - centre) / (STRETCH - 1)
    clustering.total = clustering.squares = 0.0
    largest, significant = 1.0, False
    for level in range(len(_BLOCKS)):
        freedom = STRETCH // _BLOCKS[level] - 1
        between = (clustering.block_squares[level] / _BLOCKS[level] - centre) / freedom
        clustering.block_squares[level] = 0.0
        ratios = clustering.ratios[level]
        ratios[(stretches - 1) % STRETCHES_KEPT] = between / variance if variance > 1e-3 else 1.0
        ratio = _median(ratios, kept)
        # Wilson and Hilferty: the cube root of a variance ratio is close to normal.
        error = math.sqrt(2 / (9 * freedom) * min(1, math.pi / 2 / kept))
        significant |= ratio > (1 + _SIGNIFICANT * error) ** 3
        largest = max(largest, ratio)
    margin = _MARGIN * (1 + 1 / kept)
    clustering.discount = 1 + margin * (largest - 1) if significant else 1.0


@kernel
def _median(values: Any, size: int) -> float:
    """The lower one of two."""
    median = math.inf
    for candidate in range(size):
        not_larger = 0
        for other in range(size):
            not_larger += values[other] <= values[candidate]
        if 2 * not_larger >= size:
            median = min(median, values[candidate])
    return median
