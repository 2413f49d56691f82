"""Additive ratio assessment (ARAS; Zavadskas and Turskis 2010).

A matrix has a row per alternative and a column per criterion. Leading axes, such as bootstrap
replicates, are handled at once.
"""

from typing import Literal

import numpy as np

from app.risk.core import Floats, Ints

Weighting = Literal["equal", "sd", "cv", "critic"]


class DecisionMatrix:
    """Each column divided by its sum, with an optimal row of the columns' minima included.

    The columns are losses, or else all are `gains`, whose optimal row holds the maxima.
    An alternative with an infinite criterion is set aside, so the rest score as they would
    without it.
    """

    def __init__(self, matrix: Floats, *, gains: bool = False) -> None:
        self.gains = gains
        self.finite = np.isfinite(matrix.max(axis=-1, keepdims=True))
        self.count = self.finite.sum(axis=-2, keepdims=True)
        kept = np.where(self.finite, matrix, 0.0)
        largest = np.where(self.count, kept.max(axis=-2, keepdims=True), 1.0)
        kept /= largest
        least = np.where(self.finite, kept, 1.0).min(axis=-2, keepdims=True)
        optimal = np.ones_like(least) if gains else least
        total = kept.sum(axis=-2, keepdims=True) + optimal
        self.rows: Floats = kept / total
        self.optimal: Floats = optimal / total

    def weights(self, scheme: Weighting) -> Floats:
        """Weights that sum to 1; they are equal where the scheme cannot tell criteria apart.

        `sd` follows the SD of the normalised columns, optimal row included (Brito and Ferreira),
        and `cv` the coefficient of variation among the alternatives alone. `critic` is
        sⱼ·Σₖ(1 − rⱼₖ) on columns scaled to [0, 1] (Diakoulaki and others 1995).
        """
        # Measured from the optimum, a constant column is exactly zero.
        above = (self.rows - self.optimal) * self.finite
        count = np.maximum(self.count + (scheme == "sd"), 1)
        mean = above.sum(axis=-2, keepdims=True) / count
        centred = (above - mean) * self.finite
        spread = np.sqrt((centred**2).sum(axis=-2, keepdims=True) + (scheme == "sd") * mean**2)
        match scheme:
            case "equal":
                merit = np.ones_like(spread)
            case "sd":
                merit = spread
            case "cv":
                merit = spread / (mean + self.optimal)
            case "critic":
                unit = centred / np.where(spread, spread, 1)
                conflict = (1 - unit.mT @ unit).round(12)
                ranges = np.where(spread, abs(above).max(axis=-2, keepdims=True), 1)
                merit = spread / ranges * ((spread > 0) @ conflict)
        merit = np.where(merit.any(axis=-1, keepdims=True), merit, 1.0)
        weights: Floats = (merit / merit.sum(axis=-1, keepdims=True))[..., 0, :]
        return weights

    def scores(self, weights: Floats) -> Floats:
        """Each row's weighted sum."""
        sums = (self.rows * weights[..., None, :]).sum(axis=-1)
        return np.where(self.finite[..., 0], sums, np.inf)

    def utilities(self, weights: Floats) -> Floats:
        """The ratio of each score to the optimal row's: 1 at best, 0 for an infinite loss."""
        scores, best = self.scores(weights), (self.optimal * weights[..., None, :]).sum(axis=-1)
        lesser, greater = (scores, best) if self.gains else (best, scores)
        utilities: Floats = np.divide(lesser, greater, out=np.ones_like(scores), where=greater > 0)
        return utilities


def ranks(scores: Floats) -> Ints:
    """1 for the lowest score along the last axis. Equal scores share the lowest of their ranks."""
    order = scores.argsort(axis=-1)
    ordered = np.take_along_axis(scores, order, axis=-1)
    places = np.ones(scores.shape, dtype=np.int64)
    places[..., 1:] += (ordered[..., 1:] > ordered[..., :-1]) * np.arange(1, scores.shape[-1])
    result = np.empty_like(places)
    np.put_along_axis(result, order, np.maximum.accumulate(places, axis=-1), axis=-1)
    return result
