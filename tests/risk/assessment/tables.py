"""Trials built straight from arrays, for tests and studies."""

import numpy as np
from pydantic import TypeAdapter

from app.risk.assessment.design import Variable
from app.risk.assessment.models import AnyLearner
from app.risk.assessment.rounds import cross_validate
from app.risk.assessment.splits import Splitter
from app.risk.assessment.summary import summarise
from app.risk.assessment.trial import Trial
from app.risk.tails.options import TailOptions

_learner = TypeAdapter(AnyLearner).validate_python


def trial_of(x, y, *models, loss="absolute", split="random", codes=None, seed=0):
    """`x` is a matrix or a list of variables, and a model is a type or a whole request."""
    if isinstance(x, np.ndarray):
        x = [Variable(f"x{place}", column) for place, column in enumerate(x.T)]
    classes = [str(label) for label in range(int(y.max()) + 1)] if y.dtype.kind == "i" else None
    rows = np.arange(len(y))
    return Trial(
        rows,
        x,
        Variable("y", y.astype(float), classes),
        Splitter(split, rows if codes is None else codes, 0.2, seed),
        [_learner({"type": model} if isinstance(model, str) else model) for model in models],
        loss,
    )


def assess(trial, rounds="auto", play=None, **options):
    options = TailOptions(**options)
    played = cross_validate(trial, rounds, options, play or trial.play)
    return summarise(trial, played, options, [""] * len(trial.learners), listed=False)
