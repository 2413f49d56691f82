"""Train one scikit-learn model on one split's prepared rows."""

import importlib
import warnings
from typing import Any

import numpy as np

from app.risk.assessment.models import Learner
from app.risk.core import Floats, InputError

_SVM_STEPS_PER_ROW = 10_000
_CALIBRATION_FOLDS = 5
# These set rows of every class aside, for which a class with one row has to be given it twice.
_SPLIT_BY_CLASS = ("svm", "hist_gradient_boosting", "mlp")


def predict(
    learner: Learner, seen: Floats, target: Floats, new: Floats, n_classes: int, seed: int
) -> tuple[Floats, bool]:
    """Numbers, or a probability per class, for the new rows; and whether training converged."""
    import sklearn
    from sklearn.exceptions import ConvergenceWarning

    unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with unchecked, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if n_classes:
                predictions = _classify(learner, seen, target, new, n_classes, seed)
            else:
                predictions = _regress(learner, seen, target, new, seed)
        except ValueError as error:
            detail = f"The {learner.type} model cannot be trained on this table: {error}"
            raise InputError("model_failed", f"{detail} Change its `params`.") from error
    return predictions, not any(item.category is ConvergenceWarning for item in caught)


def _estimator(learner: Learner, *, classes: bool) -> Any:
    module, _, name = str(learner.classifier if classes else learner.regressor).partition(".")
    return getattr(importlib.import_module(f"sklearn.{module}"), name)


def _regress(learner: Learner, seen: Floats, target: Floats, new: Floats, seed: int) -> Floats:
    # SVMs and networks need a standard target, and trees stop splitting on a tiny one.
    # The lasso's penalty is in the target's units.
    mean, sd = target.mean(), 1.0 if learner.type == "lasso" else target.std() or 1.0
    return np.asarray(mean + sd * _fit(learner, seen, (target - mean) / sd, new, seed))


def _classify(
    learner: Learner, seen: Floats, target: Floats, new: Floats, n_classes: int, seed: int
) -> Floats:
    """A class that training never met has probability 0."""
    met, labels = np.unique(target.astype(np.int64), return_inverse=True)
    if learner.type in _SPLIT_BY_CLASS and (lone := np.bincount(labels)[labels] == 1).any():
        seen, labels = np.vstack([seen, seen[lone]]), np.append(labels, labels[lone])
    probabilities = np.zeros((len(new), n_classes))
    probabilities[:, met] = _fit(learner, seen, labels, new, seed) if len(met) > 1 else 1
    return probabilities


def _fit(learner: Learner, seen: Floats, target: Any, new: Floats, seed: int) -> Floats:
    classes = target.dtype.kind == "i"
    kind, params = _estimator(learner, classes=classes), learner.params.model_dump()
    if params.get("random_state", seed) is None:
        params["random_state"] = seed
    if learner.type == "random_forest":
        return _forest(kind, seen, target, new, classes=classes, **params)
    if learner.type == "svm":
        # Badly scaled kernels would otherwise iterate for ever.
        params["max_iter"] = _SVM_STEPS_PER_ROW * len(seen)
    if learner.type == "svm" and classes:
        del params["epsilon"]
        model = _calibrated(kind(**params), target)
    else:
        model = kind(**params)
    model.fit(seen, target)
    return np.asarray(model.predict_proba(new) if classes else model.predict(new), dtype=float)


def _calibrated(svm: Any, labels: Any) -> Any:
    """Platt scaling, on as many folds as the rarest class can fill."""
    from sklearn.calibration import CalibratedClassifierCV

    folds = min(np.bincount(labels).min(), _CALIBRATION_FOLDS)
    return CalibratedClassifierCV(svm, cv=int(folds), ensemble=False)


def _forest(
    tree_kind: Any,
    seen: Floats,
    target: Any,
    new: Floats,
    *,
    classes: bool,
    n_estimators: int,
    bootstrap: bool,
    random_state: int,
    **params: Any,
) -> Floats:
    """What scikit-learn's forest predicts, to rounding, but grown one tree at a time.

    So memory holds a single tree, and the cloning and seeding that take much of the time on a
    small table are paid once.
    """
    if params["max_features"] == "auto":
        params["max_features"] = "sqrt" if classes else None
    rng = np.random.RandomState(random_state)
    tree = tree_kind(random_state=rng, **params)
    seen32, new32 = np.asfortranarray(seen, np.float32), np.ascontiguousarray(new, np.float32)
    total: Any = 0.0
    for seed in rng.randint(np.iinfo(np.int32).max, size=n_estimators):
        weights = None
        if bootstrap:
            rng.seed(seed)
            weights = np.bincount(rng.randint(0, len(seen), len(seen)), minlength=len(seen))
        rng.seed(seed)
        tree.fit(seen32, target, sample_weight=weights, check_input=False)
        total += tree.tree_.predict(new32)
    return np.asarray((total if classes else total[:, 0]) / n_estimators)
