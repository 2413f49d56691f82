"""Shorten a points table by merging the bins whose difference matters least."""

from collections.abc import Sequence

import numpy as np

from app.risk.core import Bools, Floats
from app.risk.credit.binning import Binned
from app.risk.credit.logistic import LEAST_RIDGE, Design, inverse, minimise_quadratic
from app.risk.credit.options import CardOptions
from app.risk.credit.shapes import Shape

# A feature without points keeps a few bins, for its WOE and its stability.
PROFILE_BINS = 5
_OWN_DISTANCE = 0.1
# No one merge may use more of the budget than this, so a short table keeps its detail.
_DEAREST_STEP = 1 / 30


def steps(count: int) -> Floats:
    """Column j is 1 in the bins above cut j."""
    return np.tri(count, max(count - 1, 0), -1)


def centred(feature: Binned, columns: Floats) -> Floats:
    """Columns over the regular bins, moved to a mean of 0, and 0 in the other bins."""
    totals = feature.totals[: len(columns)]
    result = np.zeros((feature.binning.size, columns.shape[1]))
    result[: len(columns)] = columns - totals @ columns / (totals.sum() or 1)
    return result


def simplified(shapes: Sequence[Shape], weights: Floats, options: CardOptions) -> list[Shape]:
    """The table with few steps that stays closest to the fitted logit, in weighted least squares.

    It is a projection and no refit, so the fit's shrinkage survives it, and a feature can stand in
    for a correlated one.
    """
    shapes = [_in_order_of_risk(shape) for shape in shapes]
    bases, sizes, bounded, fixed = [], [np.zeros(1)], [False], [True]
    for shape in shapes:
        feature, sign = shape.feature, options.sign(shape.feature.name)
        count, size = feature.binning.n_regular, feature.binning.size
        walk = (sign or 1) * centred(feature, steps(count))
        heights = (sign or 1) * np.diff(shape.effects[:count])
        level = shape.effects[0] - walk[0] @ heights if count else 0
        bases.append(np.hstack([walk, np.eye(size)[:, count:]]))
        sizes += [heights, shape.effects[count:] - level]
        bounded += [bool(sign)] * len(heights) + [False] * (size - count)
        fixed += [feature.name in options.cuts] * (len(heights) + size - count)
    design = Design(len(weights), codes=[shape.feature.codes for shape in shapes], bases=bases)
    fitted, metric = np.concatenate(sizes), _metric(design, weights)
    kept = _worth_keeping(metric, fitted, np.array(fixed), options.tolerated_loss)
    for shape, block in zip(shapes, design.blocks, strict=True):
        # Special and missing values keep their own points for as long as the feature has any.
        kept[block][max(shape.feature.binning.n_regular - 1, 0) :] = kept[block].any()
    projected = np.zeros(design.width)
    projected[kept] = minimise_quadratic(
        metric[np.ix_(kept, kept)], (metric @ fitted)[kept], np.array(bounded)[kept]
    )
    projected[np.abs(projected) < 1e-9] = 0
    return [
        _merged(shape, projected[block], effects, shape.feature.name in options.cuts)
        for shape, block, effects in zip(
            shapes, design.blocks, design.effects(projected), strict=True
        )
    ]


def _in_order_of_risk(shape: Shape) -> Shape:
    """Sorted by their effects, categories merge with their neighbours as ranges do."""
    count = shape.feature.binning.n_regular
    if shape.feature.binning.kind != "text":
        return shape
    order = np.argsort(shape.effects[:count], kind="stable")
    effects = np.append(shape.effects[order], shape.effects[count:])
    return Shape(shape.feature.merged(np.argsort(order)), effects)


def _metric(design: Design, weights: Floats) -> Floats:
    """Squared distance in the logit, plus a little for each feature's own, up to a constant."""
    gram = design.gram(weights)
    metric = gram - np.outer(gram[0], gram[0]) / gram[0, 0]
    for block in design.blocks:
        metric[block, block] *= 1 + _OWN_DISTANCE
    return np.asarray(metric + LEAST_RIDGE * gram[0, 0] * np.eye(len(gram)))


def _worth_keeping(metric: Floats, fitted: Floats, fixed: Bools, share: float) -> Bools:
    """Backward elimination: with V the metric's inverse, dropping step j costs βⱼ² / Vⱼⱼ.

    The other steps then move by −βⱼ V[j] / Vⱼⱼ (Hassibi and Stork, 1993), and V loses a rank.
    """
    budget = max(share, 1e-14) * (fitted @ metric @ fitted)
    price = budget * _DEAREST_STEP
    covariance, sizes, kept = inverse(metric), fitted.copy(), np.ones(len(fitted), dtype=bool)
    variances, removed = covariance.diagonal().copy(), np.empty_like(metric)
    for count in range(int((~fixed).sum())):
        candidates = np.flatnonzero(kept & ~fixed)
        costs = sizes[candidates] ** 2 / np.maximum(variances[candidates], 1e-300)
        step = candidates[costs.argmin()]
        if costs.min() > price or (budget := budget - costs.min()) < 0:
            break
        row = covariance[step] - removed[:count, step] @ removed[:count]
        removed[count] = row / np.sqrt(row[step])
        sizes -= sizes[step] * row / row[step]
        variances -= removed[count] ** 2
        kept[step] = False
    return kept


def _merged(shape: Shape, sizes: Floats, effects: Floats, is_manual: bool) -> Shape:
    feature, count = shape.feature, shape.feature.binning.n_regular
    if not sizes.any() and not is_manual:
        profile = feature.coarsened(PROFILE_BINS)
        return Shape(profile, np.zeros(profile.binning.size), shape.binds)
    starts = np.append(True, (sizes[: count - 1] != 0) | is_manual)[:count]
    kept_effects = np.append(effects[:count][starts], effects[count:])
    return Shape(feature.merged(starts.cumsum() - 1), kept_effects, shape.binds)
