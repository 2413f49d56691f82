"""The `auto` method: a surrogate finds the tail, and exactly weighted calls measure it."""

import numpy as np

from app.risk.sampling.allocation import Allocation
from app.risk.sampling.proposal import Pool, find_tail
from app.risk.sampling.space import Singles, sobol_normals
from app.risk.sampling.stages import History, Stage, Study, evidence, pilot_size, split
from app.risk.sampling.surrogate import Surrogate, spline_surrogate

_PILOT_SHARES = (0.4, 0.3, 0.3)
_REPLICATES = 8


def next_stage(study: Study, history: History, rng: np.random.Generator) -> Stage:
    dimension, done = study.space.dimension, len(history)
    surrogate = spline_surrogate(study.space, *evidence(history), rng) if history else None
    if done < len(_PILOT_SHARES):
        count = int(_PILOT_SHARES[done] * pilot_size(study.budget))
        if surrogate is None or not surrogate.is_useful:
            return Stage(_exploring(rng, dimension, count, boldness=1 + done / 2))
        mixture, _ = find_tail(surrogate, study.measures, rng, particles=600, neglected=0.01)
        scouts = _exploring(rng, dimension, count // 5, boldness=1)
        return Stage(np.hstack([mixture.draw(rng, count - count // 5), scouts]))
    assert surrogate
    counts = split(study.budget - sum(stage.size for stage, _ in history), _REPLICATES)
    if surrogate.is_useful:
        return _stratified(study, surrogate, counts, rng)
    plain = (sobol_normals(rng, dimension, count) for count in counts)
    replicates = [
        (latent, np.full(count, 1 / count), surrogate.scale.loss(surrogate(latent)))
        for latent, count in zip(plain, counts, strict=True)
    ]
    return Stage.of_replicates(replicates, surrogate.notes())


def _exploring(rng: np.random.Generator, dimension: int, count: int, boldness: float) -> Singles:
    """Even points, most of them widened so as to meet losses that the inputs' law rarely shows."""
    latent = sobol_normals(rng, dimension, count)
    latent[:, count // 3 :] *= 1 + boldness * min(1, 2 / dimension**0.5)
    return latent


def _stratified(
    study: Study, surrogate: Surrogate, counts: list[int], rng: np.random.Generator
) -> Stage:
    mixture, levels = find_tail(
        surrogate, study.measures, rng, particles=1200, neglected=2e-4, refits=1
    )
    size = _pool_size(study.space.dimension, counts[-1])
    allocation, replicates = None, []
    for count in counts:
        pool = Pool.draw(mixture, surrogate, rng, size)
        allocation = allocation or Allocation.plan(pool, surrogate, study.measures, rng)
        places, weights = allocation.select(pool, count, rng)
        predicted = surrogate.scale.loss(pool.predicted[places])
        replicates.append((pool.latent[:, pool.order[places]], weights, predicted))
    refinements = len(_PILOT_SHARES) - 1
    notes = surrogate.notes(refinements=refinements, levels=levels, pool=size * len(counts))
    return Stage.of_replicates(replicates, notes)


def _pool_size(dimension: int, calls: int) -> int:
    """The points behind one replicate's calls: as many as take a few hundredths of a second."""
    affordable = 2**21 // (dimension + 14)
    return max(min(affordable, 64 * calls), 4 * calls, 4096)
