"""Diabetes progression in 442 patients (Efron and others), from scikit-learn."""

import polars as pl


def frame() -> pl.DataFrame:
    from sklearn.datasets import load_diabetes

    data = load_diabetes()
    return pl.DataFrame(data.data, schema=data.feature_names).with_columns(target=data.target)
