"""Every round's errors against a scikit-learn pipeline fitted to the same training rows."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from app.risk.assessment import training
from app.risk.assessment.models import RandomForestLearner
from app.risk.core import Column, InputError
from tests.support.assessments import validation_of


def untidy_table(n=200):
    """Missing cells, a far origin, a collinear column and a category that one row alone has."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 5))
    x[:, 4] = rng.integers(3, size=n)
    x[0, 4] = 3
    y = 1e4 + x[:, 0] + 2 * x[:, 1] + (x[:, 4] == 1) + rng.normal(size=n)
    x[rng.random(n) < 0.2, 0] = np.nan
    x[:, 2] = 1e6 + x[:, 2]
    x[:, 3] = 3 * x[:, 1]
    features = [Column(str(place), x[:, place]) for place in range(4)]
    return x, [*features, Column("kind", x[:, 4], list("abcd"))], y


def pipeline(model):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), [0, 1, 2, 3]),
        (MissingIndicator(), [0]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), [4]),
    )
    return make_pipeline(columns, model)


def fitted_rounds(validation, model, x, y, rounds):
    for completed, split in zip(
        validation.run_rounds(rounds), validation.splitter.splits(rounds), strict=True
    ):
        yield completed, model.fit(np.delete(x, split.unseen, axis=0), np.delete(y, split.unseen))


@pytest.mark.parametrize("split", ["random", "time"])
@pytest.mark.parametrize(
    ("model", "reference"),
    [
        ("linear", LinearRegression()),
        ({"type": "ridge", "params": {"alpha": 30}}, Ridge(30)),
        ({"type": "lasso", "params": {"alpha": 0.1}}, Lasso(0.1)),
    ],
)
def test_errors_are_those_of_a_pipeline(model, reference, split):
    x, features, y = untidy_table()
    validation = validation_of(features, y, model, split=split, loss="signed")
    for completed, fitted in fitted_rounds(validation, pipeline(reference), x, y, range(5)):
        expected = y[completed.test] - fitted.predict(x[completed.test])
        np.testing.assert_allclose(completed.errors[0], expected, atol=1e-6)


@pytest.mark.parametrize("column", [0, 3])
def test_one_stray_cell_does_not_spoil_the_rounds_that_hold_it_out(column):
    rng = np.random.default_rng(1)
    table = rng.normal(size=(100, 4))
    table[:, 3] += table[:, 0]
    table[7, column] = 1e12
    x, y = table[:, :3], table[:, 3]
    reference = make_pipeline(StandardScaler(), LinearRegression())
    for completed, fitted in fitted_rounds(
        validation_of(x, y, "linear"), reference, x, y, range(17)
    ):
        np.testing.assert_allclose(
            completed.predicted[0], fitted.predict(x[completed.test]), rtol=1e-7
        )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("loss", "score"), [("log_loss", log_loss), ("brier", brier_score_loss)])
def test_class_losses_are_scikit_learns(loss, score, n_classes):
    x, features, y = untidy_table()
    y = y.argsort().argsort() * n_classes // len(y)
    validation = validation_of(features, y, "logistic", loss=loss)
    for completed, fitted in fitted_rounds(
        validation, pipeline(LogisticRegression()), x, y, range(2)
    ):
        expected = score(y[completed.test], fitted.predict_proba(x[completed.test]))
        assert completed.errors.mean() == pytest.approx(expected, rel=2e-3)


def test_the_forest_is_scikit_learns():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(120, 6)), rng.normal(size=100)
    y = (y - y.mean()) / y.std()
    seen, new, labels = x[:100], x[100:], rng.integers(3, size=100)
    learner = RandomForestLearner(type="random_forest", params={"n_estimators": 7})
    numbers = RandomForestRegressor(7, min_samples_leaf=1, random_state=5)
    mean, sd = y.mean(), y.std()
    expected = mean + sd * numbers.fit(seen, (y - mean) / sd).predict(new)
    np.testing.assert_allclose(training.predict(learner, seen, y, new, 0, 5)[0], expected)
    expected = RandomForestClassifier(7, random_state=5).fit(seen, labels).predict_proba(new)
    np.testing.assert_allclose(training.predict(learner, seen, labels, new, 3, 5)[0], expected)


@pytest.mark.parametrize("model", ["linear", "svm", "knn", "decision_tree"])
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_units_do_not_matter(model, scale):
    x, _, y = untidy_table()
    usual, scaled = (
        next(validation_of(x * k, y * k, model).run_rounds(range(1))) for k in (1, scale)
    )
    np.testing.assert_allclose(scaled.errors / scale, usual.errors, atol=1e-6)


def test_thread_counts_do_not_matter():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(3000, 40))
    boosting = {"type": "hist_gradient_boosting", "params": {"max_iter": 2}}
    validation = validation_of(x, x.sum(axis=1) + rng.normal(size=3000), "ridge", "knn", boosting)
    errors = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            errors.append([each.errors for each in validation.run_rounds(range(1))])
    assert np.array_equal(*errors)


def test_a_class_that_training_never_met_has_no_chance():
    x = np.random.default_rng(4).normal(size=(50, 2))
    y = np.append(1, np.zeros(49, dtype=int))
    (completed,) = (
        r for r in validation_of(x, y, "logistic", loss="brier").run_rounds(range(5)) if 0 in r.test
    )
    assert completed.errors[0].tolist() == [1] + [0] * 9


def test_a_model_that_cannot_train_says_why():
    x, _, y = untidy_table(60)
    with pytest.raises(InputError, match="n_neighbors"):
        list(
            validation_of(x, y, {"type": "knn", "params": {"n_neighbors": 99}}).run_rounds(range(1))
        )
