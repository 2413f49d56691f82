"""Monotone gradient boosting with one feature per tree, whose sum is still a points table."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from app.risk.core import Floats, Progress
from app.risk.credit.binned import Binned
from app.risk.credit.logistic import spans
from app.risk.credit.merging import simplified
from app.risk.credit.options import CardOptions
from app.risk.credit.shapes import PROFILE_BINS, Shape, class_weighted, runs_against
from app.risk.credit.training import TrainingSet, as_information

# Of each class, to set some aside for early stopping.
_ENOUGH_ROWS = 50


def fit_boosting(
    features: Sequence[Binned], sample: TrainingSet, options: CardOptions, progress: Progress
) -> list[Shape]:
    from sklearn.ensemble import HistGradientBoostingClassifier

    bases = [_inputs_by_bin(feature) for feature in features]
    signs = [
        options.sign(feature.name) * (column == 0)
        for feature, basis in zip(features, bases, strict=True)
        for column in range(basis.shape[1])
    ]
    inputs = np.hstack([basis[f.codes] for f, basis in zip(features, bases, strict=True)])
    weights = class_weighted(sample.bad, sample.weights, options)[1]
    stops_early = bool(min(sample.bad.sum(), (1 - sample.bad).sum()) >= _ENOUGH_ROWS)
    model = HistGradientBoostingClassifier(
        max_iter=400 if stops_early else 60,
        max_depth=1,
        learning_rate=0.15,
        l2_regularization=5 if options.penalty == "auto" else options.penalty,
        min_samples_leaf=10,
        monotonic_cst=signs,
        early_stopping=stops_early,
        validation_fraction=0.2,
        n_iter_no_change=40,
        random_state=options.seed,
    ).fit(inputs, sample.bad, sample_weight=weights / weights.mean())
    progress()
    effects = model.decision_function(block_diag(*bases))
    shapes = []
    for feature, own in zip(features, spans([len(basis) for basis in bases]), strict=True):
        profile = feature.coarsened(PROFILE_BINS)
        binds = runs_against(profile, -profile.evidence()[0], options.sign(feature.name))
        shapes.append(Shape(feature, effects[own], binds))
    risk = expit(model.decision_function(inputs))
    weights = as_information(weights, sample.bad)
    return simplified(shapes, weights * (sample.bad - risk), weights * risk * (1 - risk), options)


def _inputs_by_bin(feature: Binned) -> Floats:
    """A bin's place in order, or in order of risk, and a flag for each bin that has no place."""
    count, size = feature.binning.n_regular, feature.binning.size
    places = np.minimum(np.arange(size), count - 1)
    if feature.binning.kind == "text":
        places = np.argsort(np.argsort(feature.evidence()[0], kind="stable"))
    return np.column_stack([places, np.eye(size)[:, count:]])
