"""Combine the risks of subscales into one."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from app.risk.core import Floats, InputError
from app.risk.credit.card import Card, Mixture, PointsTable
from app.risk.credit.logistic import LEAST_RIDGE, Design, Regression, log_loss, minimise_quadratic
from app.risk.credit.options import CardOptions, PointsScaling
from app.risk.credit.scoring import logit_of, risk_of, table_points
from app.risk.credit.training import TrainingSet, as_information

# On standardised risks; it matters only where they separate the classes.
_RIDGE = 0.1


def subscale_logits(
    tables: Sequence[PointsTable], scaling: PointsScaling, sample: TrainingSet
) -> Floats:
    return logit_of(np.array([table_points(table, sample.columns)[0] for table in tables]), scaling)


def fit_mixture(logits: Floats, sample: TrainingSet, options: CardOptions) -> Mixture:
    """Weights are never negative, so a declared direction holds for the whole card."""
    if options.mixture == "hedge":
        given = options.hedge.weights or {}
        start = np.log([given.get(name, 1) for name in options.subscales or ()])
        return _hedge(start, logits, sample, options.hedge.rate)
    risks = risk_of(logits)
    means = np.average(risks, axis=1, weights=sample.weights)
    deviations = risks - means[:, None]
    sds = np.sqrt(np.average(deviations**2, axis=1, weights=sample.weights))
    sds[sds < 1e-12] = math.inf
    design = Design(len(sample), list(deviations / sds[:, None]))
    bounded = np.arange(design.width) > 0
    if options.mixture == "logistic":
        regression = Regression(design, sample.bad, as_information(sample.weights, sample.bad))
        sizes = regression.fit(np.where(bounded, _RIDGE, 0), bounded)
    else:
        shares = sample.weights / sample.weights.sum()
        moments = design.gram(shares) + LEAST_RIDGE * np.diag(bounded)
        sizes = minimise_quadratic(moments, design.transposed_times(shares * sample.bad), bounded)
    weights = sizes[1:] / sds
    intercept = sizes[0] - weights @ means
    return Mixture(kind=options.mixture, intercept=intercept, weights=weights.tolist())


def _hedge(log_weights: Floats, logits: Floats, sample: TrainingSet, rate: float | None) -> Mixture:
    """Each row multiplies a subscale's weight by exp(−η · its log-loss), in any order.

    η = √(8 ln S / M) minimises the regret bound for S experts and M rounds (Cesa-Bianchi and
    Lugosi, Prediction, Learning, and Games).
    """
    if rate is None:
        rate = math.sqrt(8 * math.log(len(logits)) / len(sample))
    updated = log_softmax(log_weights - rate * log_loss(logits, sample.bad) @ sample.weights)
    weights = np.exp(updated).tolist()
    return Mixture(
        kind="hedge", intercept=0, weights=weights, rate=rate, log_weights=updated.tolist()
    )


def require_hedge(card: Card) -> Floats:
    """The logarithms of the card's weights, which an update starts from."""
    if not (card.mixture and card.mixture.log_weights):
        detail = "update: only a scorecard with the hedge mixture takes new rows; fit a new one."
        raise InputError("not_a_hedge", detail)
    return np.array(card.mixture.log_weights)


def updated_hedge(card: Card, sample: TrainingSet, rate: float | None) -> Card:
    """The same subscales, with their weights carried on over new rows."""
    logits = subscale_logits(card.tables, card.scaling, sample)
    return card.model_copy(update={"mixture": _hedge(require_hedge(card), logits, sample, rate)})
