"""Which rows each round holds out.

Rounds come in passes. A pass shuffles the rows once and holds out one stretch after another, so
each round alone is an ordinary random split, and yet every row is tested in every pass.
Independent 80/20 splits would need about 30 rounds to reach each of 500 rows once, not five.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from app.risk.core import InputError, Ints

SplitType = Literal["random", "stratified", "grouped", "time"]

# Held out a fifth at a time, groups take no more from training than a default split does.
_MOST_FOLDS = 5


@dataclass(frozen=True)
class Split:
    index: int
    test: Ints
    unseen: Ints
    """The rows left out of training: the test rows, their groups and all that follow in time."""
    seed: int
    """For the model's own randomness."""


@dataclass(frozen=True)
class Splitter:
    type: SplitType
    codes: Ints
    """Each row's stratum, group or moment, numbered from 0; groups and moments are ascending."""
    test_size: float
    seed: int
    gap: int = 0
    groups: Ints | None = None
    """In time order, each row's group: a round trains on no row of a group that it tests."""
    classes: Ints | None = None
    """With groups, each row's class: groups are dealt out evenly by that of their first row."""

    @property
    def n_units(self) -> int:
        """How many things there are to deal out."""
        return int(self.codes[-1]) + 1 if self.type in ("grouped", "time") else len(self.codes)

    @property
    def n_held_out(self) -> int:
        return min(math.ceil(self.test_size * self.n_units - 1e-9), self.n_units - 1)

    @property
    def first_tested(self) -> int:
        """In time order, the first half is only ever trained on."""
        return self.n_units // 2 if self.type == "time" else 0

    @property
    def rounds_per_pass(self) -> int:
        return self._n_stretches * self._n_folds

    @cached_property
    def _n_folds(self) -> int:
        """The more groups last from the past into the tests, the fewer are tested at once."""
        if self.groups is None:
            return 1
        past, tested = np.split(self.groups, [np.searchsorted(self.codes, self.first_tested)])
        return max(1, math.ceil(_MOST_FOLDS * np.isin(past, tested).mean()))

    @property
    def _n_stretches(self) -> int:
        stretches = math.ceil((self.n_units - self.first_tested) / self.n_held_out)
        return min(stretches + (self.type == "time"), self.n_units - self.first_tested)

    @property
    def clusterings(self) -> list[Ints]:
        return [self.clusters] if self.groups is None else [self.clusters, self.groups]

    @property
    def clusters(self) -> Ints:
        """Rows that may resemble each other share a number: a group, or a stretch of time."""
        if self.type == "time":
            return self.codes // math.isqrt(self.n_units)
        return self.codes if self.type == "grouped" else np.arange(len(self.codes))

    def splits(self, rounds: range) -> Iterator[Split]:
        """Each depends on the seed and its own index alone."""
        per_pass = self.rounds_per_pass
        for pass_index in range(rounds.start // per_pass, (rounds.stop - 1) // per_pass + 1):
            rng = np.random.default_rng([self.seed, pass_index])
            seeds = rng.integers(2**32, size=per_pass)
            deal = self._cuts(rng) if self.type == "time" else self._shuffled(rng)
            for place in range(per_pass):
                if (index := pass_index * per_pass + place) in rounds:
                    stretch, fold = divmod(place, self._n_folds)
                    rows = self._held_out(deal, stretch)
                    if self.groups is not None:
                        rows = self._apart(self.groups, *rows, seeds[place - fold], fold)
                    yield Split(index, *rows, int(seeds[place]))

    def _apart(
        self, groups: Ints, window: Ints, later: Ints, seed: int, fold: int
    ) -> tuple[Ints, Ints]:
        """A share of the groups that a window has, with their earlier rows left out of training."""
        present = np.random.default_rng(seed).permutation(np.unique(groups[window]))
        is_held = np.isin(groups, present[fold % len(present) :: self._n_folds])
        unseen = np.union1d(np.flatnonzero(is_held), later)
        if len(unseen) == len(groups):
            raise InputError(
                "nothing_to_train_on",
                "split: the earlier rows are all of the subjects that are tested later. Name a "
                "split of type `time` or `grouped`, whichever matches the model's use.",
            )
        return window[is_held[window]], unseen

    def _held_out(self, deal: Ints, place: int) -> tuple[Ints, Ints]:
        if self.type == "time":
            moments = [deal[place] - self.gap, deal[place], deal[place + 1]]
            unseen, start, stop = np.searchsorted(self.codes, moments)
            return np.arange(start, stop), np.arange(unseen, len(self.codes))
        size = self.n_held_out
        chosen = np.zeros(len(deal), dtype=bool)
        chosen[deal.take(np.arange(place * size, (place + 1) * size), mode="wrap")] = True
        test = np.flatnonzero(chosen[self.codes] if self.type == "grouped" else chosen)
        return test, test

    def _shuffled(self, rng: np.random.Generator) -> Ints:
        order = rng.permutation(self.n_units)
        if self.classes is not None:
            of_units = self.classes[np.searchsorted(self.codes, np.arange(self.n_units))]
        elif self.type == "stratified":
            of_units = self.codes
        else:
            return order
        # Spread each stratum evenly along the order, so that any stretch has its share.
        order = order[np.argsort(of_units[order], kind="stable")]
        sizes, strata = np.bincount(of_units), of_units[order]
        rank = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[strata]
        position = (rank + rng.random(len(sizes))[strata]) / sizes[strata]
        return order[np.argsort(position, kind="stable")]

    def _cuts(self, rng: np.random.Generator) -> Ints:
        """Windows that tile the second half from a random offset, none of them empty."""
        windows = self._n_stretches
        spare = self.n_units - self.first_tested - windows
        steps = np.arange(windows + 1)
        shares = np.clip((steps - rng.random()) / max(windows - 1, 1), 0, 1)
        return np.asarray(self.first_tested + steps + np.round(shares * spare), dtype=np.int64)
