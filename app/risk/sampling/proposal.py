"""Find the surrogate's tail by subset simulation, and cover it with a law of known density."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.risk.sampling.measures import Measure, Tail
from app.risk.sampling.results import ChainLevel
from app.risk.sampling.space import Singles, sobol_normals
from app.risk.sampling.surrogate import Surrogate
from app.risk.types import Floats

_MOVES, _MOST_LEVELS, _CENTRES, _EM_STEPS = 5, 14, 8, 8
_ACCEPTANCE = 0.4
_NOMINAL_SHARE = 0.25
_SOBOL_COORDINATES = 12
_BLOCK = 4096


@dataclass(frozen=True)
class Mixture:
    """Unit Gaussians around `centres`, of which the first is the inputs' own law."""

    centres: Singles
    shares: Floats

    def weights(self, latent: Singles) -> Floats:
        """The likelihood ratio 1 / Σ pₖ exp(μₖ·u − |μₖ|²/2)."""
        offsets = (np.log(self.shares) - (self.centres**2).sum(axis=1) / 2).astype(np.float32)
        density = np.empty(latent.shape[1])
        for at in range(0, len(density), _BLOCK):
            exponents = self.centres @ latent[:, at : at + _BLOCK]
            exponents += offsets[:, None]
            # The limits keep single precision from overflow and from slow subnormal numbers.
            np.exp(exponents.clip(-60, 80, out=exponents), out=exponents)
            density[at : at + _BLOCK] = exponents.sum(axis=0)
        return 1 / density

    def draw(self, rng: np.random.Generator, count: int) -> Singles:
        """Quasi-random points, most even along the directions in which the centres differ."""
        dimension = self.centres.shape[1]
        even = min(dimension, _SOBOL_COORDINATES)
        rest = rng.standard_normal((dimension - even, count), dtype=np.float32)
        axes = np.linalg.svd(self.centres * np.sqrt(self.shares)[:, None])[2].astype(np.float32)
        latent: Singles = axes.T @ np.vstack([sobol_normals(rng, even, count), rest])
        ends = (np.cumsum(self.shares) * count + rng.random()).astype(int)
        for centre, start, end in zip(self.centres, np.r_[0, ends], ends, strict=False):
            latent[:, start:end] += centre[:, None]
        return latent


@dataclass(frozen=True)
class Pool:
    """Many cheap points that stand for the inputs' law, in descending order of prediction."""

    latent: Singles
    order: np.typing.NDArray[np.intp]
    """The columns of `latent`, which is too large to be worth sorting."""
    predicted: Singles
    weights: Floats

    @classmethod
    def draw(
        cls, mixture: Mixture, surrogate: Surrogate, rng: np.random.Generator, count: int
    ) -> Self:
        latent = mixture.draw(rng, count)
        predicted = surrogate(latent)
        order = np.argsort(-predicted)
        return cls(latent, order, predicted[order], mixture.weights(latent)[order] / count)


def pcn_step(latent: Singles, step: float, rng: np.random.Generator) -> Singles:
    """A preconditioned Crank–Nicolson proposal, which leaves the standard normal law as it is."""
    noise = rng.standard_normal(latent.shape, dtype=np.float32)
    proposed: Singles = np.float32(np.sqrt(1 - step**2)) * latent + np.float32(step) * noise
    return proposed


def adapted(step: float, acceptance: float) -> float:
    return min(1.0, step * float(np.exp(acceptance - _ACCEPTANCE)))


def find_tail(
    surrogate: Surrogate,
    measures: Sequence[Measure],
    rng: np.random.Generator,
    *,
    particles: int,
    neglected: float,
) -> tuple[Mixture, list[ChainLevel]]:
    """Descend by factors of ten (Au and Beck, 2001) until `neglected` of each measure is left."""
    latent = rng.standard_normal((surrogate.space.dimension, particles), dtype=np.float32)
    predicted, step = surrogate(latent), 0.6
    levels: list[ChainLevel] = []
    clusters = []
    for depth in range(1, _MOST_LEVELS + 1):
        survivors = np.argsort(-predicted)[: particles // 10]
        bar = predicted[survivors[-1]]
        copies = np.tile(survivors, 10)
        latent, predicted, rates = latent.take(copies, axis=1), predicted[copies], []
        for _ in range(_MOVES):
            proposed = pcn_step(latent, step, rng)
            there = surrogate(proposed)
            accepted = there >= bar
            latent = np.where(accepted, proposed, latent)
            predicted = np.where(accepted, there, predicted)
            rates.append(accepted.mean())
            step = adapted(step, rates[-1])
        clusters.append(_clusters(latent, rng))
        loss = surrogate.scale.loss(bar).item()
        levels.append(ChainLevel(probability=0.1**depth, loss=loss, acceptance=np.mean(rates)))
        ladder = Tail(*np.array([(level.loss, level.probability) for level in levels[::-1]]).T)
        if all(measure.reach(ladder, ladder.cumulative)[0] < neglected for measure in measures):
            break
    needs = np.mean([_needs(measure, ladder) for measure in measures], axis=0)
    centres = np.vstack([np.zeros(len(latent)), *(means for means, _ in clusters)])
    shares = np.concatenate(
        [need * sizes for need, (_, sizes) in zip(needs, clusters, strict=True)]
    )
    shares = np.r_[_NOMINAL_SHARE, (1 - _NOMINAL_SHARE) * shares / shares.sum()]
    return Mixture(centres.astype(np.float32), shares), levels


def _needs(measure: Measure, ladder: Tail) -> Floats:
    """Each level's share of points: most where the measure is decided, and some everywhere."""
    u = ladder.cumulative[::-1]
    reach = measure.reach(ladder, u)
    needs: Floats = np.sqrt(reach - measure.reach(ladder, u / 30)) + 0.1 * reach + 0.02
    return needs / float(needs.sum())


def _clusters(latent: Singles, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Means and shares of unit Gaussians by EM, which unlike k-means splits no single mode."""
    points = latent.T.astype(float)
    # Starting points far from each other, so that a small mode gets one too.
    means = points[[rng.integers(len(points))]]
    distances = np.full(len(points), np.inf)
    lengths = (points**2).sum(axis=1)
    for _ in range(_CENTRES - 1):
        distances = np.minimum(distances, lengths - 2 * points @ means[-1] + means[-1] @ means[-1])
        odds = distances**2 + 1e-12
        means = np.vstack([means, points[rng.choice(len(points), p=odds / odds.sum())]])
    for _ in range(_EM_STEPS):
        fit = means @ points.T - (means**2).sum(axis=1, keepdims=True) / 2
        membership = np.exp(fit - fit.max(axis=0)) + 1e-12
        membership /= membership.sum(axis=0)
        sizes = membership.sum(axis=1)
        means = membership @ points / sizes[:, None]
    # Chains misjudge the sizes of separate modes, so lean towards equal shares.
    return means, 0.7 * sizes / len(points) + 0.3 / _CENTRES
