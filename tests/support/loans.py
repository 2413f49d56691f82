"""Small books for the credit tests."""

import numpy as np
import polars as pl
from scipy.special import expit

from app.risk.core import Column
from app.risk.credit.development import OutcomeCoding, develop
from app.risk.credit.fitting import fit_card
from app.risk.credit.options import CardOptions
from app.risk.credit.scoring import Scores
from app.risk.credit.training import TrainingSet

MODELS = ("additive", "woe", "nnlr", "boosting")
MIXTURES = ("logistic", "centred", "hedge")
SUBSCALES = {"means": ["income", "home"], "conduct": ["debt", "late"]}
DIRECTIONS = {"income": "decreasing", "debt": "increasing"}


def column(values):
    is_text = any(isinstance(value, str) for value in values)
    return Column.of(
        "", pl.Series(values, dtype=pl.String if is_text else pl.Float64, strict=False)
    )


def book_of(bad, weights=None, **features):
    columns = {name: column(list(values)) for name, values in features.items()}
    weights = np.ones(len(bad)) if weights is None else weights / np.mean(weights)
    return TrainingSet(columns, np.array(bad, dtype=float), weights)


def grouped(goods, bads, **features):
    """Group i has goods[i] good rows and bads[i] bad ones, with the features' i-th values."""
    groups = np.repeat([*range(len(goods))] * 2, [*goods, *bads])
    rows = {name: [values[group] for group in groups] for name, values in features.items()}
    return book_of([0] * sum(goods) + [1] * sum(bads), **rows)


def simulated(n=3000, seed=0, level=-1.5):
    """A book, and each row's true probability."""
    rng = np.random.default_rng(seed)
    income, debt = rng.standard_normal((2, n))
    late, home, hidden = rng.poisson(0.5, n), rng.integers(3, size=n), rng.random(n) < 0.1
    truth = expit(
        level + np.where(hidden, 0.8, -0.8 * income) + 0.6 * debt + 0.5 * late + 0.4 * (home - 1)
    )
    features = {
        "income": np.where(hidden, np.nan, income),
        "debt": debt,
        "late": late,
        "home": np.array(["own", "rent", "other"])[home].tolist(),
    }
    return book_of(rng.random(n) < truth, **features), truth


def fitted(book, **options):
    return fit_card(book, CardOptions(**options))


def developed(book, **options):
    coding = OutcomeCoding(target="bad", bad_value=1, good_values=[0])
    return develop(book, coding, CardOptions(**options))


def scored(card, **features):
    return Scores(card, {name: column(values) for name, values in features.items()})


def codes(findings):
    return {warning.code for warning in findings.warnings}
