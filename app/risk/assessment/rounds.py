"""Play a fixed number of rounds, or as many as it takes for the answer to settle.

Each pass gives one error per row and so a tail fit of its own. Passes are independent given the
table, so the level from P of them is within t·s/√P of the level from endless ones, where s is the
SD between passes and t is Student's quantile. Rounds stop once that margin is small.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from app.risk.assessment.results import SplitSpread
from app.risk.assessment.tail import return_levels
from app.risk.assessment.tally import Tally
from app.risk.assessment.trial import Round, Trial
from app.risk.tails.options import TailOptions
from app.risk.types import Bools, Estimate

_FIRST_PASSES = 4
_MOST_AUTO_ROUNDS = 200
_MOST_PASSES_FITTED = 12
# A settled margin is at most this share of the interval's width and, for periods that the
# table can speak of, at most this share of the level.
_OF_WIDTH = 0.15
_OF_LEVEL = 0.05
_PERIOD_PER_ROW = 10
# The chance that a margin is too small. It is looked at after every wave, so as in a
# group-sequential trial the early looks get only a little of this.
_RISK = 0.025

Rounds = int | Literal["auto"]


@dataclass(frozen=True)
class Played:
    """Each list has an item per model."""

    rounds: int
    tallies: list[Tally]
    spreads: list[list[SplitSpread]]
    converged: Bools


def cross_validate(
    trial: Trial, rounds: Rounds, options: TailOptions, play: Callable[[range], Iterable[Round]]
) -> Played:
    """`play` is `trial.play`, here or elsewhere. It is asked for one wave of rounds at a time."""
    per_pass = trial.splitter.rounds_per_pass
    tallies = [Tally(len(trial.positions)) for _ in trial.learners]
    most_passes = min(max(_MOST_AUTO_ROUNDS // per_pass, _FIRST_PASSES), tallies[0].depth)
    most = most_passes * per_pass if rounds == "auto" else rounds
    passes = [_PassFits(tally, options, trial.largest_loss) for tally in tallies]
    converged = np.ones(len(tallies), dtype=bool)
    wave = range(_FIRST_PASSES * per_pass if rounds == "auto" else most)
    while True:
        for each in play(wave):
            converged &= each.converged
            for tally, predicted, errors in zip(tallies, each.predicted, each.errors, strict=True):
                tally.add(each.test, predicted, errors)
        spreads = [fits.spread() for fits in passes]
        if wave.stop == most or all(level.settled for spread in spreads for level in spread):
            return Played(wave.stop, tallies, spreads, converged)
        more = max(2, wave.stop // per_pass // 4) * per_pass
        wave = range(wave.stop, min(most, wave.stop + more))


class _PassFits:
    """The levels that each of one model's passes gives by itself."""

    def __init__(self, tally: Tally, options: TailOptions, largest: float) -> None:
        self._tally, self._largest = tally, largest
        # The caller's confidence has no bearing on how many rounds it takes.
        self._options = options.model_copy(update={"confidence": 0.95})
        self._fits: list[list[Estimate] | None] = []

    def spread(self) -> list[SplitSpread]:
        """Empty where there is nothing to compare: one pass only, or no tail."""
        rows, periods = self._tally.tested, self._options.return_periods
        passes = self._tally.passes(rows, _MOST_PASSES_FITTED)
        new = passes[len(self._fits) :]
        self._fits += [return_levels(line, self._options, periods, self._largest) for line in new]
        fits = [fit for fit in self._fits if fit]
        if len(fits) < 2:
            return []
        n_passes = min(self._tally.counts[rows].min(), self._tally.depth)
        risk = _RISK * (len(passes) / _MOST_PASSES_FITTED) ** 2
        factor = stdtrit(len(fits) - 1, 1 - risk / 2) / math.sqrt(n_passes)
        # Signed errors are measured from their middle, if that is below zero.
        origin = min(0.0, float(np.median(passes[0])))
        spread = []
        for period, levels in zip(periods, zip(*fits, strict=True), strict=True):
            middle, lower, upper = np.array([(at.estimate, at.lower, at.upper) for at in levels]).T
            with np.errstate(all="ignore"):
                sd, allowed = middle.std(ddof=1), _OF_WIDTH * np.median(upper - lower)
            if period <= _PERIOD_PER_ROW * len(rows):
                allowed = min(allowed, _OF_LEVEL * abs(np.median(middle) - origin))
            if np.isfinite(margin := factor * sd):
                settled = bool(margin <= allowed)
                spread.append(SplitSpread(period=period, sd=sd, margin=margin, settled=settled))
        return spread
