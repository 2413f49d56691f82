"""The default model of a trend: x = exp(g(t)) (u(t) + exp(h(t)) z), where z has none.

Either the values shift (u) or they grow by a factor (g), and besides their spread may change (h).
All are read off the upper values, since those are what the answers are about.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from app.risk.core import Bools, Floats, Ints
from app.risk.tails.drift import Drift
from app.risk.tails.pace import YEAR
from app.risk.tails.ramps import STRETCHES, Change, Ramps, evenly_spaced
from app.risk.tails.sample import Sample

# The odds at which a trend is clear, by whether it is for the worse: to miss such a one, or to see
# a false one for the better, is unsafe. They hold long spells to a false trend in twenty or fewer,
# which `python -m benchmarks.tail_trends stationary` counts.
_CLEAR_ODDS = {True: 4.0, False: 20.0}
# With so many values a trend of a few percent shows, so a longer record is thinned.
_MOST_VALUES = 2**15
_FEWEST_STRETCHES = 4
# A season is three waves, which take most of a year to tell from a trend.
_WAVES, SEASONAL_DAYS = np.arange(1, 4), 0.9 * YEAR
# The chances whose levels a value is counted against; a cap keeps one burst from deciding.
_RUNGS = expit(np.arange(3, -5.5, -1 / 3))
_FEW = 100
# The path of a level is followed from this many values beyond it, which fix the spread at the
# record's end to about √(3/1500), or 5%.
_FOLLOWED = 1500
_ROUNDS = 5
# Of a shift and a factor, the one with the higher levels is taken unless the other fits better
# by odds of 5 to 1.
_SAFE_MARGIN = math.log(5)
# A jump is looked for between neighbouring windows of two stretches, and placed among so many
# values on each side.
_JUMP_WINDOWS, _NEAR_JUMP = STRETCHES // 2, 100
# One value has no spread and is no multiple of others, which matters once it fills so much time.
_FLAT_SHARE = 1 / 8
_GOLDEN = (5**0.5 - 1) / 2


def scattered(count: int) -> Floats:
    """Shares from 0 to 1 that keep in step with no cycle."""
    shares = np.arange(count) * _GOLDEN
    return np.asarray(shares - np.floor(shares))


def thinned(count: int, most: int) -> slice | Ints:
    if count <= most:
        return slice(None)
    return ((np.arange(most) + scattered(most)) * (count / most)).astype(np.int64)


def likeliest_jump(values: Floats, days: Floats) -> Sequence[float]:
    """The two neighbouring days between which the ranks change most abruptly.

    A value on the wrong side of a jump would be carried by all of it, so the place must be exact.
    """
    kept = np.arange(len(values))[thinned(len(values), _MOST_VALUES)]
    width = max(len(kept) // _JUMP_WINDOWS, 3)
    sums = np.append(0, _ranks(values[kept]).cumsum())
    rough = width + abs(sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]).argmax()
    reach = min(width, _NEAR_JUMP)
    near = slice(kept[rough - reach], kept[rough + reach - 1] + 1)
    (places,) = np.nonzero(np.diff(days[near]))
    if not len(places):
        return ()
    last = near.start + places[abs(_ranks(values[near]).cumsum()[places]).argmax()]
    return days[last], days[last + 1]


def _ranks(values: Floats) -> Floats:
    """Around 0, and shared by ties."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2 - len(values) / 2)[places])


class Record:
    """Values in order, in stretches of equal count. Without days, the order stands for time."""

    def __init__(
        self,
        values: Floats,
        days: Floats | None,
        censored: Bools | None,
        jump: Sequence[float] = (),
    ) -> None:
        kept = thinned(len(values), _MOST_VALUES)
        self.values = values[kept]
        self.days = None if days is None else days[kept]
        self.censored = censored[kept] if censored is not None and censored[kept].any() else None
        count = min(len(self.values), STRETCHES)
        self.starts = np.arange(count) * len(self.values) // count
        if days is not None and self.days is not None:
            # The order of the values at one instant means nothing, so they stay together.
            self.starts = np.unique(np.searchsorted(self.days, self.days[self.starts]))
            self._ends = float(days[0]), float(days[-1])
            if jump and len(self.starts) > 2:
                place = np.searchsorted(self.days, jump[1])
                self.starts[1 + abs(self.starts[1:] - place).argmin()] = place
        self._jump = jump
        self.counts = np.diff(self.starts, append=len(self.values))

    def direction(self) -> int:
        """1 if high values have clearly become more common, -1 if rarer, and otherwise 0."""
        if len(self.starts) < _FEWEST_STRETCHES:
            return 0
        sample = self._sample
        # The lower values count only where there are too few others.
        commonest = min(max(_FEW / sample.size, 0.5), 4 * self._chance)
        rungs = np.unique(
            sample.quantiles(_RUNGS[(2 / sample.size <= _RUNGS) & (commonest >= _RUNGS)])
        )
        depths = self._means(
            lambda x: (x > rungs[:, None]).sum(axis=0, dtype=np.uint8), self.values, sample
        )
        change = self.ramps.fit(depths)
        is_worse = bool(change.path[-3] > 0)
        return (1 if is_worse else -1) * (change.log_odds > math.log(_CLEAR_ODDS[is_worse]))

    def drift(self) -> Drift:
        """The shift or the factor, whichever leaves the spread steadier."""
        assert self.days is not None
        tops = self._tops(self.values)
        if np.mean(tops == tops.min()) > max(_FLAT_SHARE, 1 / len(tops)):
            return self._fit(tops, 0, widens=False)[0]
        fits = [self._fit(tops, 0)]
        # Heights on both sides of 0 cannot be in proportion.
        if (sign := int(np.sign(np.median(tops)))) and (sign * tops).min() >= 0:
            fits.append(self._fit(tops, sign))
        drifts, spreads = [drift for drift, _ in fits], [spread for _, spread in fits]
        variance = min(np.mean(spread.error[:-2] ** 2) for spread in spreads) + 1e-300
        misfits = np.array([np.mean(spread.path[:-2] ** 2) / variance / 2 for spread in spreads])
        largest = [
            one.values(one.end, one.standardised(self.days, self.values).max()) for one in drifts
        ]
        misfits[np.argmax(largest)] -= _SAFE_MARGIN
        return drifts[int(misfits.argmin())]

    @cached_property
    def ramps(self) -> Ramps:
        if self.days is None:
            return evenly_spaced(len(self.starts))
        days, starts = self.days, self.starts
        middles = (days[starts + (self.counts - 1) // 2] + days[starts + self.counts // 2]) / 2
        # A stray date far from the others must not stretch the record.
        reach = (middles[-1] - middles[0]) / 4
        first, last = (
            max(self._ends[0], middles[0] - reach),
            min(self._ends[1], middles[-1] + reach),
        )
        edges = np.concatenate([[first], (days[starts[1:] - 1] + days[starts[1:]]) / 2, [last]])
        is_yearly = np.count_nonzero(np.diff(days)) < 1.5 * (last - first) / YEAR
        waves = _WAVES[:0] if is_yearly or last - first < SEASONAL_DAYS else _WAVES
        turns = np.exp(2j * np.pi / YEAR * days)[:, None] ** waves
        seasons = np.add.reduceat(turns, starts) / self.counts[:, None]
        jump = self._jump if self._jump and first < self._jump[0] < self._jump[1] < last else ()
        return Ramps(edges, middles, self.counts, np.hstack([seasons.real, seasons.imag]), jump)

    @cached_property
    def _sample(self) -> Sample:
        return Sample.of(self.values, censored=self.censored)

    @cached_property
    def _chance(self) -> float:
        """That of the level whose path is followed: as far out as there are values enough, but
        well above a value that most share and well below a cap."""
        sample, count = self._sample, len(self.values)
        median = float(sample.quantiles(np.array([0.5]))[0])
        above, reaching = (
            sample.weight_above(x) for x in (median, math.nextafter(median, -math.inf))
        )
        beyond = above / (count + 2 * (reaching - above))
        hidden = 0 if self.censored is None else self.censored.mean()
        return float(min(max(min(_FOLLOWED / count, beyond), 3 * hidden, 2 / count), 0.5))

    def _tops(self, values: Floats) -> Floats:
        parts = np.split(values, self.starts[1:])
        return np.array([np.sort(part)[int((1 - self._chance) * len(part))] for part in parts])

    def _fit(self, tops: Floats, sign: int, widens: bool = True) -> tuple[Drift, Change]:
        """By local scoring (Hastie and Tibshirani 1990): `sign` is 0 for a shift, and for a factor
        that of the values. Also the change of spread that is left, taken at face value."""
        assert self.days is not None
        ramps, nil = self.ramps, np.zeros(len(self.ramps.knots))
        start = np.log(abs(tops).clip(abs(tops[tops != 0]).min())) if sign else tops
        level, spread = ramps.fit(start), Change(0.0, nil, nil)
        anchor = 0.0
        for _ in range(_ROUNDS):
            drift = _drift_of(ramps.knots, level, spread, anchor, sign)
            z = drift.standardised(self.days, self.values)
            sample = Sample.of(z, censored=self.censored)
            anchor += float(sample.quantiles(np.array([self._chance]))[0])
            shifts, widenings = self._scores(z, sample)
            spreads = self._along(spread)
            steps = np.exp(spreads) * shifts
            # A step of a factor is relative, and is held to a sensible size.
            level = ramps.fit(
                self._along(level) + (np.arctan2(sign * steps, abs(anchor)) if sign else steps)
            )
            spread = ramps.fit(spreads + widens * widenings, chance_of_none=0.5)
        return _drift_of(ramps.knots, level, spread, anchor, sign), ramps.fit(spreads + widenings)

    def _scores(self, z: Floats, sample: Sample) -> tuple[Floats, Floats]:
        """By how much each stretch's level, and the log of its spread, are off: one Newton step
        for a winsorised mean around the level, and for a bounded function of the excesses."""
        chance = self._chance
        shares = np.array([min(2 * chance, 0.9), chance, chance / 2])
        low, level, high = sample.quantiles(shares)
        inside = (sample.weight_above(low) - sample.weight_above(high)) / sample.size
        shifts = self._means(lambda each: each.clip(low, high), z, sample) / max(inside, chance / 2)
        # Far from the level, Newton's step overshoots the stretch's own top many times over.
        reach = abs(self._tops(z) - level) + (high - low)
        shifts = (shifts - np.average(shifts, weights=self.counts)).clip(-reach, reach)
        count = sample.count_above(level)
        if high == level:
            return shifts, np.zeros(len(shifts))

        def squashed(each: Floats) -> Floats:
            excesses = (each - level).clip(0)
            return np.asarray(excesses / (excesses + 3 * (high - level)))

        seen, weights = squashed(sample.values[:count]), sample.weights[:count]
        mean, slope = seen @ weights / weights.sum(), seen * (1 - seen) @ weights / sample.size
        return shifts, self._means(
            lambda each: squashed(each) - mean * (each > level), z, sample
        ) / slope

    def _means(self, score: Callable[[Floats], Any], z: Floats, sample: Sample) -> Floats:
        """Of each stretch's scores. A censored value has the mean score of those beyond it."""
        scores = score(z).astype(np.float64)
        if (hidden := self.censored) is not None:
            beyond = (score(sample.values) * sample.weights).cumsum() / sample.weights.cumsum()
            scores[hidden] = np.interp(-z[hidden], -sample.values, beyond)
        return np.asarray(np.add.reduceat(scores, self.starts) / self.counts)

    def _along(self, change: Change) -> Floats:
        assert self.days is not None
        path = np.interp(self.days, self.ramps.knots, change.path)
        return np.asarray(np.add.reduceat(path, self.starts) / self.counts)


def _drift_of(knots: Floats, level: Change, spread: Change, anchor: float, sign: int) -> Drift:
    nil = Change(0.0, 0 * knots, 0 * knots)
    factor, shift = (level, nil) if sign else (nil, level)
    return Drift(
        days=knots.tolist(),
        paths=[factor.path.tolist(), (anchor + shift.path).tolist(), spread.path.tolist()],
        errors=[factor.error.tolist(), shift.error.tolist(), spread.error.tolist()],
    )
