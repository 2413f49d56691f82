"""The caller's own models, trained here on the service's splits."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from tailgauge_client import retraining


def errors_of(tg, result):
    return pl.read_parquet(io.BytesIO(tg.download(result.errors_dataset)))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_pipeline_gets_the_errors_of_the_built_in_model_that_it_equals(tg, frame):
    x, y = load_diabetes(return_X_y=True)
    site = np.random.default_rng(0).choice(list("abc"), len(y)).tolist()
    features = frame({"bmi": x[:, 2], "bp": x[:, 3], "site": site})
    encoder = make_column_transformer(
        (StandardScaler(), ["bmi", "bp"]), (OneHotEncoder(), ["site"])
    )
    job = tg.assess(make_pipeline(encoder, Ridge()), features, y, rounds=5)
    built_in = tg.assess_table(
        job.spec["dataset"], target="target", model={"type": "ridge"}, rounds=5
    )
    ours, theirs = (errors_of(tg, each.result) for each in (job, built_in))
    np.testing.assert_allclose(ours.to_numpy(), theirs.to_numpy(), atol=1e-6)
    assert job.result.name == "Ridge"


def test_lightgbm_gives_the_same_in_worker_processes(tg, monkeypatch):
    monkeypatch.setattr(retraining, "_QUICK_ROUND_SECONDS", 0)
    x, y = load_wine(return_X_y=True)
    # As text, these sort otherwise than the model's own classes do.
    y = np.array([2, 10, 100])[y]
    model = LGBMClassifier(n_estimators=15, colsample_bytree=0.5, verbose=-1)
    alone, together = (tg.assess(model, x, y, rounds=5, n_jobs=n).result for n in (1, 2))
    assert errors_of(tg, alone).equals(errors_of(tg, together))
    assert alone.classes == ["10", "100", "2"]
    reference = log_loss(y, cross_val_predict(model, x, y, method="predict_proba"))
    assert alone.mean_error.lower < reference < alone.mean_error.upper + 0.05
    assert not hasattr(model, "booster_")


def test_copies_of_a_text_stay_together_and_models_are_compared(tg):
    rng = np.random.default_rng(0)
    texts, y = [f"w{row} common" for row in range(100)] * 2, np.tile(rng.random(100) < 0.5, 2)
    models = {
        name: make_pipeline(CountVectorizer(), own)
        for name, own in {"chances": LogisticRegression(), "labels": LinearSVC()}.items()
    }
    result = tg.assess(models, texts, y, rounds=5).result
    assert result.split == "grouped"
    assert result.mean_error.upper > np.log(2)
    assert result.comparisons[0].mean_error.lower > 0


def test_dates_in_the_index_keep_the_future_out_of_training(tg):
    class Clairvoyant:
        def fit(self, x, y):
            self.last = x.index.max()

        def predict(self, x):
            assert x.index.min() > self.last
            return np.zeros(len(x))

    y = np.random.default_rng(0).normal(size=200)
    x = pd.DataFrame({"x": y}, index=pd.date_range("2024-01-01", periods=200)).sample(
        frac=1, random_state=0
    )
    assert tg.assess(Clairvoyant(), x, y, rounds=4).result.n_rows == 100
    with pytest.raises(AssertionError):
        tg.assess(Clairvoyant(), x, y, split={"type": "random"}, name="leaks")
    assert next(tg.jobs(q="leaks")).status == "cancelled"


def test_held_out_probabilities_need_no_retraining(tg):
    x, y = load_wine(return_X_y=True, as_frame=True)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    chances = cross_val_predict(model, x, y, method="predict_proba")
    both = {"array": chances, "frame": pd.DataFrame(chances)}
    result = tg.assess_predictions(y, both, x, classes=[0, 1, 2], ids=x.index + 1000).result
    assert result.mean_error.estimate == pytest.approx(log_loss(y, chances))
    assert result.comparisons[0].probability_worse == 0.5
    assert result.worst_rows[0].id == 1000 + chances[np.arange(len(y)), y].argmin()


@pytest.mark.parametrize("names", [[1, 2], ["no", "often"], [2, 10, 100]])
def test_what_a_classifier_gives_is_read_as_scikit_learn_means_it(tg, names):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(200, 2)), index=rng.permutation(200) + 500)
    y = np.array(names)[(x[0] + x[1] + rng.normal(size=200)).rank().astype(int) * len(names) // 201]
    model = LogisticRegression().fit(x, y)
    chances, named = model.predict_proba(x), model.predict(x)

    result = tg.assess_predictions(y, chances, x).result
    assert result.mean_error.estimate == pytest.approx(log_loss(y, chances))
    assert result.worst_rows[0].id == x.index[chances[y[:, None] == model.classes_].argmin()]
    assert result.features == ["0", "1"]
    result = tg.assess_predictions(y, named, classes=model.classes_).result
    assert result.confident_mistakes.n_mistakes == (named != y).sum()
    if len(names) == 2:
        result = tg.assess_predictions(y, chances[:, 1], classes=model.classes_).result
        assert result.mean_error.estimate == pytest.approx(log_loss(y, chances))


def test_named_groups_leave_the_dates_in_force_and_a_text_index_names_the_rows(tg):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"year": rng.integers(1990, 2020, 300)}, [f"r{row}" for row in range(300)])
    y = pd.Series(rng.normal(size=300), x.index)
    both = {"old": np.zeros(300), "new": -0.05 * y}
    job = tg.assess_predictions(y, both, x, groups=rng.integers(100, size=300))
    assert job.result.split == "time"
    assert "'group'" in job.result.split_reason
    assert job.result.worst_rows[0].id == y.abs().idxmax()
    assert "The tail of new is worse than that of old" in job.summary
