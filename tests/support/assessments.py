"""Trials built straight from arrays, for tests and studies."""

import io

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from app.risk.assessment.cross_validation import CrossValidation
from app.risk.assessment.models import AnyLearner
from app.risk.assessment.rounds import cross_validate
from app.risk.assessment.splits import Splitter
from app.risk.assessment.summary import summarise
from app.risk.core import Column
from app.risk.tails.options import TailOptions

_learner = TypeAdapter(AnyLearner).validate_python


def validation_of(x, y, *models, loss="absolute", split="random", codes=None, seed=0):
    """`x` is a matrix or a list of features, and a model is a type or a whole request."""
    if isinstance(x, np.ndarray):
        x = [Column(f"x{place}", column) for place, column in enumerate(x.T)]
    classes = [str(label) for label in range(int(y.max()) + 1)] if y.dtype.kind == "i" else None
    rows = np.arange(len(y))
    return CrossValidation(
        rows,
        x,
        Column("y", y.astype(float), classes),
        Splitter(split, rows if codes is None else codes, 0.2, seed),
        [_learner({"type": model} if isinstance(model, str) else model) for model in models],
        loss,
    )


def assess(validation, rounds="auto", run_rounds=None, **options):
    options = TailOptions(**options)
    completed = cross_validate(validation, rounds, options, run_rounds or validation.run_rounds)
    return summarise(validation, completed, options, [""] * len(validation.learners), listed=False)


def errors_of(client, result):
    url = f"/v1/datasets/{result['errors_dataset']}/download"
    return pl.read_parquet(io.BytesIO(client.get(url, params={"format": "parquet"}).content))
