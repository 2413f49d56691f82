"""The classic scorecard: monotone bins, their WOE, and a logistic regression on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from app.risk.core import Estimate, Floats, Ints, Progress
from app.risk.credit.binning import Binned
from app.risk.credit.card import WoeCoefficient
from app.risk.credit.logistic import Design, Regression, inverse, log_loss
from app.risk.credit.merging import PROFILE_BINS
from app.risk.credit.options import CardOptions
from app.risk.credit.shapes import Shape, isotonic, regression_on, runs_against, spread
from app.risk.credit.training import TrainingSet, stratified_folds

LEAST_IV = 0.02
_MOST_BINS = 8
_SMALL_SHARE = 0.05
# The χ² that keeps two bins apart: Akaike's price of a parameter or, for a small bin, p < 0.001.
_DISTINCT, _DISTINCT_IF_SMALL = 2, 10.83


def fit_woe(
    features: Sequence[Binned], book: TrainingSet, options: CardOptions, progress: Progress
) -> list[Shape]:
    """Coefficients are non-negative, so no feature's points run against its own WOE."""
    shapes = [_classed(feature, options) for feature in features]
    chosen = [index for index, shape in enumerate(shapes) if _qualifies(shape, options)]
    if options.selection == "lasso" and chosen:
        chosen = [chosen[at] for at in _lasso([shapes[i] for i in chosen], book, options, progress)]
    columns = [shapes[index].effects[shapes[index].feature.codes] for index in chosen]
    binned = [shapes[index].feature for index in chosen]
    regression = regression_on(Design(len(book), columns), binned, book, options, progress)
    bounded = np.arange(len(chosen) + 1) > 0
    ridge = np.where(bounded, 0.0 if options.penalty == "auto" else options.penalty, 0.0)
    sizes = regression.fit(ridge, bounded)[1:]
    statistics = _statistics(regression, ridge, book.weights, options.confidence)
    fitted = [replace(shape, effects=0 * shape.effects) for shape in shapes]
    for at, index in enumerate(chosen):
        shape = shapes[index]
        binds = shape.binds or not sizes[at]
        fitted[index] = Shape(shape.feature, sizes[at] * shape.effects, binds, None, statistics[at])
    return fitted


def _qualifies(shape: Shape, options: CardOptions) -> bool:
    varies = spread(shape.effects, shape.feature.totals) > 1e-12
    return varies and (options.selection != "iv" or shape.feature.evidence()[1].sum() >= LEAST_IV)


def _classed(fine: Binned, options: CardOptions) -> Shape:
    """The feature in its final bins, with −WOE as their effects."""
    sign, feature = options.sign(fine.name), fine
    if fine.binning.kind == "text":
        risk = -fine.evidence()[0][: fine.binning.n_regular]
        ordered = fine.merged(np.argsort(np.argsort(risk, kind="stable")))
        feature = ordered.merged(_monotone_groups(ordered, 1, options))
    elif fine.name not in options.cuts:
        trials = [
            fine.merged(_monotone_groups(fine, trial, options))
            for trial in ([sign] if sign else [1, -1])
        ]
        feature = max(trials, key=lambda trial: trial.evidence()[1].sum())
    profile = fine if fine.name in options.cuts else fine.coarsened(PROFILE_BINS)
    binds = runs_against(profile, -profile.evidence()[0], sign)
    if feature.binning.size == 1:
        return Shape(profile, np.zeros(profile.binning.size), binds)
    effects, count = -feature.evidence()[0], feature.binning.n_regular
    effects[:count] = isotonic(effects[:count], feature.totals[:count], sign)
    return Shape(feature, effects, binds)


def _monotone_groups(feature: Binned, sign: int, options: CardOptions) -> Ints:
    """Pool bins until their bad rates are monotone, then until neighbours differ by a χ² test."""
    count = feature.binning.n_regular
    bads, totals = feature.bads[:count], feature.totals[:count]
    if not totals.any():
        return np.zeros(count, dtype=np.int64)
    rates = isotonic(bads / np.where(totals > 0, totals, 1), totals, sign)
    starts = np.flatnonzero(np.append(True, np.abs(np.diff(rates)) > 1e-9))
    while len(starts) > 1:
        bad, total = np.add.reduceat(bads, starts), np.add.reduceat(totals, starts) + 1e-12
        pooled = (bad[1:] + bad[:-1]) / (total[1:] + total[:-1])
        variance = pooled * (1 - pooled) * (1 / total[1:] + 1 / total[:-1]) + 1e-300
        is_small = np.minimum(total[1:], total[:-1]) < _SMALL_SHARE * total.sum()
        needed = np.where(is_small, _DISTINCT_IF_SMALL, _DISTINCT)
        distinctness = np.diff(bad / total) ** 2 / variance / needed
        if len(starts) <= _MOST_BINS and (distinctness.min() >= 1 or not options.tolerated_loss):
            break
        starts = np.delete(starts, distinctness.argmin() + 1)
    return np.searchsorted(starts, np.arange(count), side="right") - 1


def _lasso(
    shapes: Sequence[Shape], book: TrainingSet, options: CardOptions, progress: Progress
) -> Ints:
    """The features that the largest penalty within one standard error of the best keeps."""
    columns = np.array(
        [s.effects[s.feature.codes] / np.sqrt(spread(s.effects, s.feature.totals)) for s in shapes]
    )
    weights, bounded = book.weights / book.weights.mean(), np.arange(len(shapes) + 1) > 0
    steepest = np.abs(columns @ (weights * (book.bad - book.bad_rate))).max() / len(book)
    path = steepest * np.geomspace(0.9, 0.003, 14)

    def along_path(rows: slice | Ints) -> list[Floats]:
        bad = book.bad[rows]
        regression = Regression(
            Design(len(bad), list(columns[:, rows])), bad, weights[rows], progress
        )
        prices = bounded * weights[rows].sum()
        return [regression.fit(0 * prices, bounded, size * prices, 0.1) for size in path]

    losses = []
    count = int(min(5, book.bad.sum(), (1 - book.bad).sum()))
    for held in stratified_folds(book.bad, count, np.random.default_rng(options.seed)):
        fits = np.array(along_path(np.flatnonzero(~held)))
        scores = fits[:, :1] + fits[:, 1:] @ columns[:, held]
        losses.append(np.average(log_loss(scores, book.bad[held]), axis=1, weights=weights[held]))
    means, errors = np.mean(losses, axis=0), np.std(losses, axis=0, ddof=1) / np.sqrt(count)
    choice = np.argmax(means <= means.min() + errors[means.argmin()])
    return np.flatnonzero(along_path(slice(None))[choice][1:])


def _statistics(
    regression: Regression, ridge: Floats, weights: Floats, confidence: float
) -> list[WoeCoefficient | None]:
    """Wald statistics, given the bins, for the coefficients that are not held at 0."""
    sizes = regression.coefficients
    active = np.append(0, 1 + np.flatnonzero(sizes[1:]))
    own = np.ix_(active, active)
    errors = np.sqrt(inverse((regression.quadratic()[0] + np.diag(ridge))[own]).diagonal())
    moments = regression.design.gram(weights / weights.sum())[own]
    variances = moments.diagonal() - moments[0] ** 2
    vifs = inverse(moments + 1e-12 * np.eye(len(active))).diagonal() * variances
    reach = ndtri((1 + confidence) / 2)
    found: list[WoeCoefficient | None] = [None] * len(sizes)
    for index, size, error, vif in zip(active, sizes[active], errors, vifs, strict=True):
        found[index] = WoeCoefficient(
            value=Estimate.around(size, reach * error),
            standard_error=error,
            p_value=2 * ndtr(-abs(size) / error),
            vif=vif,
        )
    return found[1:]
