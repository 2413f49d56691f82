"""Cross-validations built straight from arrays, for tests and studies."""

import io

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from app.risk.assessment.cross_validation import CrossValidation
from app.risk.assessment.models import AnyLearner
from app.risk.assessment.options import AssessmentOptions
from app.risk.assessment.rounds import cross_validate
from app.risk.assessment.row_errors import RowErrors
from app.risk.assessment.splits import Splitter
from app.risk.assessment.summary import summarise
from app.risk.assessment.table import cross_validation_of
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


def validation_from(table, target="y", **options):
    """As the service makes it of a table, given as a Polars frame or a dict of columns."""
    options, table = AssessmentOptions(target=target, **options), pl.DataFrame(table)
    taken = {target, options.row_ids, *(name for own in options.given for name in own.columns)}
    features = options.features or [name for name in table.columns if name not in taken]
    return cross_validation_of(table.to_dict(), features, options)


def assess(validation, rounds="auto", run_rounds=None, **options):
    options = TailOptions(**options)
    completed = cross_validate(validation, rounds, options, run_rounds or validation.run_rounds)
    return summarise(validation, completed, options, [""] * len(validation.learners), listed=False)


def retrained_pair(n, instability, scale, rng):
    """Twenty rounds of two linear models, whose slopes are off by that SD in each training."""
    x, noise, pair = rng.normal(size=(n, 5)), rng.standard_t(6, n), [RowErrors(n), RowErrors(n)]
    for split in Splitter("random", np.arange(n), 0.2, rng.integers(2**31)).splits(range(20)):
        for model, factor in zip(pair, (1, scale), strict=True):
            misses = noise[split.test] + x[split.test] @ rng.normal(0, instability, 5)
            model.add(split.test, misses, factor * np.abs(misses))
    return pair


def errors_of(client, result):
    url = f"/v1/datasets/{result['errors_dataset']}/download"
    return pl.read_parquet(io.BytesIO(client.get(url, params={"format": "parquet"}).content))
