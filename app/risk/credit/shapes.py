"""What every model hands back: each feature's effect on the logit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.risk.core import Floats, Progress
from app.risk.credit.binning import Binned
from app.risk.credit.card import Slope, WoeCoefficient
from app.risk.credit.logistic import Design, Regression
from app.risk.credit.options import CardOptions
from app.risk.credit.training import TrainingSet, as_information


@dataclass(frozen=True)
class Shape:
    feature: Binned
    effects: Floats
    """By bin, up to a constant."""
    binds: bool = False
    slope: Slope | None = None
    coefficient: WoeCoefficient | None = None


def softened(features: Sequence[Binned], book: TrainingSet) -> tuple[Floats, Floats]:
    """Outcomes and weights with half a row of each class spread over every one-class bin.

    Without it, or a penalty, such a bin's effect is infinite.
    """
    added = np.zeros(len(book))
    for feature in features:
        if feature.is_pure.any():
            shares = feature.is_pure * 0.5 / np.where(feature.is_pure, feature.totals, 1)
            added = np.maximum(added, shares[feature.codes] * book.weights.mean())
    return (book.bad + added) / (1 + 2 * added), book.weights * (1 + 2 * added)


def outcomes(
    features: Sequence[Binned], book: TrainingSet, options: CardOptions
) -> tuple[Floats, Floats]:
    """The outcomes and weights that the probabilities must match on average."""
    unpenalised = options.penalty == 0 or (options.model == "woe" and options.penalty == "auto")
    return softened(features, book) if unpenalised else (book.bad, book.weights)


def class_weighted(bad: Floats, weights: Floats, options: CardOptions) -> tuple[Floats, Floats]:
    rate = float(np.average(bad, weights=weights))
    factor = (1 - rate) / rate if options.class_weight == "balanced" else options.class_weight
    gain = 1 + (factor - 1) * bad
    return bad * factor / gain, weights * gain


def regression_on(
    design: Design,
    features: Sequence[Binned],
    book: TrainingSet,
    options: CardOptions,
    progress: Progress,
) -> Regression:
    bad, weights = class_weighted(*outcomes(features, book, options), options)
    return Regression(design, bad, as_information(weights, bad), progress)


def isotonic(values: Floats, weights: Floats, sign: int) -> Floats:
    """The closest values that never run against `sign`."""
    from scipy.optimize import isotonic_regression

    if not sign:
        return values
    positive = np.maximum(weights, 1e-12 * weights.max(initial=1))
    return np.asarray(isotonic_regression(values, weights=positive, increasing=sign > 0).x)


def spread(values: Floats, weights: Floats) -> float:
    """The weighted variance, which is 0 where there is no weight."""
    if not weights.any():
        return 0.0
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


def runs_against(feature: Binned, effects: Floats, sign: int) -> bool:
    """Whether the declared direction would flatten most of these effects."""
    regular = slice(feature.binning.n_regular)
    values, weights = effects[regular], feature.totals[regular]
    return spread(isotonic(values, weights, sign), weights) < spread(values, weights) / 2
