"""Boosting on halves of the rows, whose disagreement is the error of what they learn.

The rows are halved five times, and a member is boosted on each of the ten halves. A round adds a
line in one input's normal score (Bühlmann and Yu 2003), and then a tree that asks the same three
questions of every row. Each question's step fits what the one before has left, and is shrunk
(Agarwal and others 2022), so the steps also say what each input contributes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from app.risk.bounds.inputs import BINS, RIDGE, Binning, Codes
from app.risk.core import Bools, Floats, Ints, Progress, kernel

HALVINGS = 5
MEMBERS = 2 * HALVINGS
# Chosen on the tuning tables of `benchmarks.bounds`.
_RATE, _MOST_ROUNDS, _PATIENCE = 0.45, 40, 4
_LARGEST_RATIO = 30.0
# Huber's constant, for 95% efficiency under the normal law, in mean absolute deviations.
_HUBER = 1.345 * np.sqrt(np.pi / 2)
# Unless held-out rows gain this many standard errors, all rows get one answer.
CLEAR_GAIN = 2.0
_DEPTH, _LEAVES = 3, 8
_BLOCK = 2048


@dataclass(frozen=True)
class Family:
    """Functions of the target and of the fitted value, which starts from 0."""

    loss: Callable[[Floats, Floats], Floats]
    scoring: Callable[[Floats, Floats], tuple[Floats, Floats]]
    """The loss's downward slope, and Fisher's information."""


def _size_loss(sizes: Floats, logs: Floats) -> Floats:
    """The gamma deviance, which beyond the largest ratio grows only as a logarithm."""
    ratios = sizes * np.exp(-logs)
    beyond = _LARGEST_RATIO * np.log(np.maximum(ratios / _LARGEST_RATIO, 1))
    return np.asarray(logs + np.minimum(ratios, _LARGEST_RATIO) + beyond)


def _huber_loss(values: Floats, centres: Floats) -> Floats:
    near = np.minimum(gaps := np.abs(values - centres), _HUBER)
    return np.asarray(near * (gaps - near / 2))


SIZE = Family(
    _size_loss, lambda y, f: (np.minimum(y * np.exp(-f), _LARGEST_RATIO) - 1, np.ones_like(f))
)
CENTRE = Family(_huber_loss, lambda y, f: ((y - f).clip(-_HUBER, _HUBER), np.ones_like(f)))


def chance_family(odds: float) -> Family:
    """Logistic, from these log odds. The factor puts its information on the others' scale."""

    def scoring(events: Floats, logits: Floats) -> tuple[Floats, Floats]:
        chances = expit(odds + logits)
        return 4 * (events - chances), 4 * chances * (1 - chances)

    return Family(lambda y, f: np.logaddexp(0, odds + f) - y * (odds + f), scoring)


@dataclass(frozen=True)
class Ensemble:
    lines: Floats
    """By input, bin and member."""
    asked: Ints
    """The input of each question, by round, member and depth."""
    masks: NDArray[np.uint64]
    """The bins for which its answer is yes."""
    steps: Floats
    """What it adds to each leaf, whose bits are the answers from the first up."""

    @classmethod
    def flat(cls, n_inputs: int, rounds: int = 0) -> Self:
        shape = (rounds, MEMBERS, _DEPTH)
        return cls(
            np.zeros((n_inputs, BINS, MEMBERS)),
            np.zeros(shape, np.int64),
            np.zeros(shape, np.uint64),
            np.zeros((*shape, _LEAVES)),
        )

    @property
    def rounds(self) -> int:
        return len(self.steps)

    def __call__(self, codes: Codes, *, explained: bool = False) -> tuple[Floats, Floats]:
        """Each member's value for each row and, if asked, what each input adds to their mean."""
        members = np.zeros((MEMBERS, codes.shape[1]))
        parts = np.zeros((len(codes) * explained, codes.shape[1]))
        if self.rounds:
            _evaluate(codes, self.lines, self.asked, self.masks, self.steps, members, parts)
        return members, parts


@kernel
def _evaluate(
    codes: Codes,
    lines: Floats,
    asked: Ints,
    masks: NDArray[np.uint64],
    steps: Floats,
    members: Floats,
    parts: Floats,
) -> None:
    leaves, totals, one = np.empty(_BLOCK, np.uint8), np.empty(_LEAVES), np.uint64(1)
    for start in range(0, codes.shape[1], _BLOCK):
        stop = min(start + _BLOCK, codes.shape[1])
        for at in range(len(lines)):
            for row in range(start, stop):
                total = 0.0
                for member in range(MEMBERS):
                    members[member, row] += lines[at, codes[at, row], member]
                    total += lines[at, codes[at, row], member]
                if len(parts):
                    parts[at, row] += total / MEMBERS
        for turn in range(len(steps)):
            for member in range(MEMBERS):
                a, b, c = asked[turn, member]
                first, second, third = (
                    codes[a, start:stop],
                    codes[b, start:stop],
                    codes[c, start:stop],
                )
                yes_a, yes_b, yes_c = masks[turn, member]
                for row in range(stop - start):
                    leaves[row] = (
                        (yes_a >> first[row] & one)
                        | (yes_b >> second[row] & one) << one
                        | (yes_c >> third[row] & one) << one + one
                    )
                own, sums = steps[turn, member], members[member, start:stop]
                for leaf in range(_LEAVES):
                    totals[leaf] = own[0, leaf] + own[1, leaf] + own[2, leaf]
                for row in range(stop - start):
                    sums[row] += totals[leaves[row]]
                for depth in range(_DEPTH if len(parts) else 0):
                    sums = parts[asked[turn, member, depth], start:stop]
                    for leaf in range(_LEAVES):
                        totals[leaf] = own[depth, leaf] / MEMBERS
                    for row in range(stop - start):
                        sums[row] += totals[leaves[row]]


def halves(groups: Ints, rng: np.random.Generator) -> Bools:
    """For each member, the rows that it learns from. A group is never parted."""
    count = int(groups.max()) + 1
    sides = np.array([(rng.permutation(count) % 2 == 0)[groups] for _ in range(HALVINGS)])
    return np.vstack([sides, ~sides])


def held_out_mean(members: Floats, learnt: Bools) -> Floats:
    """Of the members that never saw the row."""
    return np.asarray(np.einsum("mr,mr->r", members, ~learnt) / HALVINGS)


def boost(
    family: Family,
    target: Floats,
    codes: Codes,
    binning: Binning,
    learnt: Bools,
    groups: Ints,
    progress: Progress,
) -> Ensemble:
    """For as many rounds as help the rows that were held out."""
    grower = _Grower(codes, binning, learnt)
    members = np.zeros(learnt.shape)
    rounds: list[Ensemble] = []
    first = best = family.loss(target, members[0])
    n_best = 0
    while len(rounds) < min(_MOST_ROUNDS, n_best + _PATIENCE):
        progress()
        rounds.append(grower.round(family, target, members))
        members += rounds[-1](codes)[0]
        losses = family.loss(target, held_out_mean(members, learnt))
        if losses.sum() < best.sum():
            best, n_best = losses, len(rounds)
    gains = first - best
    error = np.linalg.norm(np.bincount(groups, gains - gains.mean()))
    if gains.sum() <= CLEAR_GAIN * error:
        return Ensemble.flat(len(codes))
    lines, *trees = zip(*(vars(each).values() for each in rounds[:n_best]), strict=True)
    return Ensemble(np.sum(lines, axis=0), *map(np.concatenate, trees))


class _Grower:
    """One round for all the members at once. Sums are by member, input, leaf and bin."""

    def __init__(self, codes: Codes, binning: Binning, learnt: Bools) -> None:
        self._by_row = np.ascontiguousarray(codes.T)
        self._member, self._row = np.nonzero(learnt)
        self._is_text = binning.is_text[:, None]
        self._stands_alone = binning.stands_alone
        self._scores = binning.scores

    def round(self, family: Family, target: Floats, members: Floats) -> Ensemble:
        member, row, every = self._member, self._row, np.arange(MEMBERS)
        slopes, weights = family.scoring(target[row], members[member, row])
        leaves, grown = np.zeros(len(row), np.int64), Ensemble.flat(len(self._scores), 1)
        noise = float(slopes @ slopes / weights.sum())

        def sums(depth: int) -> Floats:
            found = np.zeros((MEMBERS, len(self._scores), 2**depth, BINS, 2))
            _add_up(self._by_row, member, row, leaves, slopes, weights, found)
            return np.moveaxis(found, -1, 0)

        chosen, effects = self._line(sums(0), noise)
        grown.lines[chosen, :, every] = _RATE * effects
        slopes -= weights * _RATE * effects[member, self._by_row[row, chosen[member]]]
        for depth in range(_DEPTH):
            chosen, is_yes, steps = self._question(sums(depth), noise)
            leaves |= is_yes[member, self._by_row[row, chosen[member]]] << depth
            slopes -= weights * steps[member, leaves]
            grown.asked[0, :, depth] = chosen
            grown.masks[0, :, depth] = np.packbits(is_yes, 1, "little").view("<u8")[:, 0]
            grown.steps[0, :, depth] = _RATE * np.tile(steps, _LEAVES // steps.shape[1])
        return grown

    def _line(self, sums: Floats, noise: float) -> tuple[Ints, Floats]:
        """Each member's best input, and its effect by bin. Levels get an effect each."""
        (slopes, weights), scores, alone = sums[..., 0, :], self._scores, self._stands_alone
        rise = (slopes * scores).sum(-1) / ((weights * scores**2).sum(-1) + RIDGE)
        effects = rise[..., None] * scores + alone * slopes / (weights + RIDGE)
        freedom = ~self._is_text[:, 0] + (alone * weights / (weights + RIDGE)).sum(-1)
        chosen = ((effects * slopes).sum(-1) - noise * freedom).argmax(axis=1)
        return chosen, effects[np.arange(MEMBERS), chosen]

    def _question(self, sums: Floats, noise: float) -> tuple[Ints, Bools, Floats]:
        """Each member's best input, the bins of its yes, and the step of each new leaf."""
        every, (slopes, weights) = np.arange(MEMBERS), sums.sum(axis=3)
        order = np.where(self._is_text, slopes / (weights + RIDGE), np.arange(BINS)).argsort()
        texts = np.flatnonzero(self._is_text)
        sums[:, :, texts] = np.take_along_axis(sums[:, :, texts], order[None, :, texts, None], -1)
        no = sums.cumsum(axis=-1)
        yes = no[..., -1:] - no
        gains = (no[0] ** 2 / (no[1] + RIDGE) + yes[0] ** 2 / (yes[1] + RIDGE)).sum(axis=2)
        # Levels that were sorted by their slopes gain by chance alone.
        freedom = (weights / (weights + RIDGE)).sum(-1, keepdims=True)
        gains -= noise * self._is_text * freedom * 2 / np.pi
        chosen, cut = np.divmod(gains.reshape(MEMBERS, -1).argmax(axis=1), BINS)
        sides = np.concatenate([side[:, every, chosen, :, cut] for side in (no, yes)], axis=-1)
        is_yes = order[every, chosen].argsort() > cut[:, None]
        return chosen, is_yes, sides[:, 0] / (sides[:, 1] + RIDGE)


@kernel
def _add_up(
    by_row: Codes,
    members: Ints,
    rows: Ints,
    leaves: Ints,
    slopes: Floats,
    weights: Floats,
    sums: Floats,
) -> None:
    for pair in range(len(rows)):
        own, codes, leaf = sums[members[pair]], by_row[rows[pair]], leaves[pair]
        slope, weight = slopes[pair], weights[pair]
        for at in range(len(codes)):
            own[at, leaf, codes[at], 0] += slope
            own[at, leaf, codes[at], 1] += weight
