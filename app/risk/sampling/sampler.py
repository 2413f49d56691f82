"""The one way to run any method: ask for a stage, evaluate it, and ask again."""

import numpy as np

from app.risk.sampling import stratified, tilted
from app.risk.sampling.stages import History, Stage, Study

_CRUDE_GROUPS = 25


def _crude(study: Study, _history: History, rng: np.random.Generator) -> Stage:
    count = study.budget
    latent = rng.standard_normal((study.space.dimension, count), dtype=np.float32)
    return Stage(latent, np.full(count, 1 / count), np.arange(count) % _CRUDE_GROUPS)


_METHODS = {"auto": stratified.next_stage, "tilted_mcmc": tilted.next_stage, "crude": _crude}


def next_stage(study: Study, history: History) -> Stage:
    """The points to evaluate next. The stages up to the final one spend exactly the budget."""
    return _METHODS[study.method](study, history, np.random.default_rng([study.seed, len(history)]))
