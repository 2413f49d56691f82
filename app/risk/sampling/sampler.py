"""The one way to run any method: ask for a stage, evaluate it, and ask again."""

from collections.abc import Callable

import numpy as np

from app.risk.core import Floats
from app.risk.sampling import stratified, tilted
from app.risk.sampling.results import Simulation
from app.risk.sampling.stages import History, Stage, Study
from app.risk.sampling.summary import summarise

_CRUDE_GROUPS = 25


def _crude(study: Study, _history: History, rng: np.random.Generator) -> Stage:
    count = study.budget
    latent = rng.standard_normal((study.space.dimension, count), dtype=np.float32)
    return Stage(latent, np.full(count, 1 / count), np.arange(count) % _CRUDE_GROUPS)


_METHODS = {"auto": stratified.next_stage, "tilted_mcmc": tilted.next_stage, "crude": _crude}


def next_stage(study: Study, history: History) -> Stage:
    """The points to evaluate next. The stages up to the final one spend exactly the budget."""
    return _METHODS[study.method](study, history, np.random.default_rng([study.seed, len(history)]))


def simulate(study: Study, model: Callable[[Floats], Floats]) -> Simulation:
    """Run a whole study on a function from rows of inputs to finite losses."""
    history: list[tuple[Stage, Floats]] = []
    while not history or not history[-1][0].is_final:
        stage = next_stage(study, history)
        history.append((stage, model(study.space.points(stage.latent))))
    return summarise(study, history)
