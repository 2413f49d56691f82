"""Simulated loans like those of sample:loans: 4,000 more, made in a downturn."""

import polars as pl

from app.datasets.samples import loans


def frame() -> pl.DataFrame:
    return loans.frame(4000, seed=1, downturn=0.7)
