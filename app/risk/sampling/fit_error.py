"""How far the uncertainty of tail fits moves each answer.

A part of the budget repeats some of the calls, with one fit at a time at each end of its interval.
That needs no densities and trusts no surrogate, so it holds for heaps, caps and sums of any size.
The moves add in quadrature on each side, as in Zou and Donner's method of variance estimates
recovery. One fit can mask another, as when the heavier of two tails decides a measure, so several
fits are also moved all together.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from app.risk.core import Estimate, Floats
from app.risk.sampling.allocation import normalised, thinned
from app.risk.sampling.intervals import WeightedSample
from app.risk.sampling.laws import Fitted
from app.risk.sampling.measures import Distortion, ExceedanceMeasure, Measure
from app.risk.sampling.space import InputSpace
from app.risk.sampling.stages import Calls, History, Stage, Study, pooled
from app.risk.sampling.surrogate import correlation, ranks

_FEWEST_PER_END, _MOST_PER_END = 50, 4000
LEAST_BUDGET_PER_FIT = 4 * _FEWEST_PER_END
_FAR_CHANCE = 1e-12


def _n_ends(space: InputSpace) -> int:
    return 2 * (len(space.fits) + (len(space.fits) > 1))


def calls_for_fits(budget: int, space: InputSpace) -> int:
    """A tenth of the budget for each end, as long as they leave half of it."""
    ends = _n_ends(space)
    return ends * min(max(budget // max(10, 2 * ends), _FEWEST_PER_END), _MOST_PER_END)


def next_stage(
    study: Study, calls: Calls, budget: int, rng: np.random.Generator
) -> tuple[Stage, Floats]:
    """For each fit and then for all together, the same calls at one end and at the other."""
    space, latent, weights = study.space, calls.stage.latent, calls.stage.weights
    sample, scores = WeightedSample.of(calls, study.confidence), space.scores(latent)
    effects = np.zeros_like(weights)
    for measure in study.measures:
        effects[sample.order] += normalised(sample.weights * np.abs(measure.influence(sample.tail)))
    repeats, new_weights, points = [], [], []
    count = calls_for_fits(budget, space) // _n_ends(space)
    for fit in [*space.fits, _together(space, scores, calls)][: _n_ends(space) // 2]:
        depths = np.max([own.side * scores[column] for column, own in fit.items()], axis=0)
        order = np.lexsort((-depths, -calls.losses))
        # Another law moves the tail to calls that matter little now, so all depths are kept.
        needs = (effects, np.ones_like(weights), *_by_depth(weights, calls.losses, depths))
        sizes = sum(map(normalised, needs), np.zeros_like(weights))
        places, own_weights = thinned(weights[order], sizes[order], count, rng)
        for end in range(2):
            repeats.append(order[places])
            new_weights.append(own_weights)
            instead = {column: own.ends[end] for column, own in fit.items()}
            points.append(space.points(latent[:, order[places]], instead))
    chosen = np.concatenate(repeats)
    stage = Stage(latent[:, chosen], np.concatenate(new_weights), repeats=chosen)
    return stage, np.vstack(points)


def _together(space: InputSpace, scores: Floats, calls: Calls) -> dict[int, Fitted]:
    """All the fits, each turned so that its first end lowers the loss."""
    together: dict[int, Fitted] = {}
    loss_ranks = ranks(calls.losses)
    for fit in space.fits:
        turn = 1 if correlation(scores[list(fit)].sum(axis=0), loss_ranks) >= 0 else -1
        together |= {column: replace(own, ends=own.ends[::turn]) for column, own in fit.items()}
    return together


def _by_depth(weights: Floats, *rankings: Floats) -> Iterator[Floats]:
    """For each ranking, sizes that give every tenfold fall in probability as many calls."""
    for ranking in rankings:
        order, sizes = np.argsort(-ranking, kind="stable"), np.empty_like(weights)
        sizes[order] = weights[order] / np.cumsum(weights[order])
        yield sizes


class Outcomes(NamedTuple):
    points: Floats
    sample: WeightedSample


@dataclass(frozen=True)
class FitError:
    fits: list[dict[int, Fitted]]
    outcomes: list[list[Outcomes]]
    """For each fit and then for all together: the repeated calls as they were, and at each end."""

    @classmethod
    def of(cls, study: Study, history: History) -> Self:
        before, after, fits = pooled(history), history[-1], study.space.fits

        def outcomes(points: Floats, losses: Floats, weights: Floats) -> Outcomes:
            halves = np.arange(len(losses)) % 2
            return Outcomes(points, WeightedSample(losses, weights, halves, study.confidence))

        found = []
        for ends in (
            np.arange(after.stage.size).reshape(_n_ends(study.space) // 2, 2, -1) if fits else ()
        ):
            first, weights = after.stage.repeats[ends[0]], after.stage.weights[ends[0]]
            moved = (outcomes(after.points[rows], after.losses[rows], weights) for rows in ends)
            found.append([outcomes(before.points[first], before.losses[first], weights), *moved])
        return cls(fits, found)

    def margins(self, statistic: Callable[[Outcomes], Floats]) -> Floats:
        """How far down and how far up the fits can move each of some numbers."""
        values = np.array([list(map(statistic, own)) for own in self.outcomes[: len(self.fits)]])
        moves = np.nan_to_num(values - values[:, :1])
        return np.asarray(np.hypot.reduce([-moves.min(axis=1), moves.max(axis=1)], axis=1))

    def widened(self, measure: Measure, sampling: Estimate) -> Estimate:
        """The interval from sampling, with the fits' uncertainty added."""
        estimate, lower, upper = sampling.ends
        is_chance = isinstance(measure, ExceedanceMeasure)
        # Shifts of a loss add up in the normal score of a chance, and not in the chance.
        scaled, unscaled = (ndtri, ndtr) if is_chance and 0 < estimate < 1 else (float, float)
        centre = scaled(estimate)

        def moves(fit: dict[int, Fitted], usual: Outcomes, *ends: Outcomes) -> tuple[float, float]:
            found = [0.0]
            # The paired difference is the more precise, but it misses a limit such as 0.
            for start in filter(math.isfinite, (scaled(measure.value(usual.sample.tail)), centre)):
                for end in ends:
                    move = scaled(measure.value(end.sample.tail)) - start
                    found += [move + more for more in _farther(measure, fit, usual, end)]
            return -min(found), max(found)

        alone = [moves(fit, *own) for fit, own in zip(self.fits, self.outcomes, strict=False)]
        together = moves({}, *self.outcomes[-1])
        down, up = map(_joint_move, zip(*alone, strict=True), together)
        down, up = math.hypot(down, centre - scaled(lower)), math.hypot(up, scaled(upper) - centre)
        lower, upper = min(unscaled(centre - down), lower), max(unscaled(centre + up), upper)
        # Moves that add up must not carry a chance beyond 1, or a price below 0.
        least = min(own.sample.losses[-1] for fit in self.outcomes for own in fit)
        is_positive = is_chance or min(least, sampling.ends[1]) >= 0
        return Estimate.of(
            estimate, max(lower, 0) if is_positive else lower, min(upper, 1) if is_chance else upper
        )


def _joint_move(alone: Sequence[float], together: float) -> float:
    """Independent errors reach the part of their joint extreme that they would reach in a sum."""
    root = math.hypot(*alone)
    return max(root, together * root / sum(alone)) if 0 < root < math.inf else max(root, together)


def _farther(
    measure: Measure, fit: dict[int, Fitted], usual: Outcomes, end: Outcomes
) -> Iterator[float]:
    """What losses beyond the calls add at this end, on each side."""
    if not (fit and isinstance(measure, Distortion)):
        yield 0.0
        return
    unseen = zip((-1, 1), usual.sample.unseen(measure), end.sample.unseen(measure), strict=True)
    for side, before, after in unseen:
        if after and _heaviest_shape(fit, usual, end, side) >= measure.power(_FAR_CHANCE):
            yield side * math.inf
        else:
            yield side * (after - before) if after > before else 0.0


def _heaviest_shape(fit: dict[int, Fitted], usual: Outcomes, end: Outcomes, side: int) -> float:
    """Of the loss: the fit's own, times the power of the input that the farthest loss grows as."""
    sizes = np.array(
        [
            [(side * own.sample.losses).max(), np.abs(own.points[:, list(fit)]).max()]
            for own in (usual, end)
        ]
    )
    if not (sizes[1] > sizes[0]).all() or (sizes <= 0).any():
        return 0.0
    of_loss, of_input = np.diff(np.log(sizes), axis=0)[0]
    return float(max(own.heaviest_shape for own in fit.values()) * of_loss / (of_input or math.inf))
