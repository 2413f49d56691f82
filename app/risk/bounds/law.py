"""The law of one row's loss, and how it answers.

With chance π the loss is m + sZ, and otherwise m. The centre m, the scale s and π are the row's
own, and the tail of Z is shared. An interval moves each of the four to its own ends in turn, and
adds the changes in squares (Zou and Donner 2008).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_expit

from app.risk.core import Floats
from app.risk.tails import TailFit, main_tail

# Depths are −log of a chance. The last is past the longest period that can be asked for.
_DEPTHS = np.concatenate([np.geomspace(1e-3, 0.9, 20), np.arange(1, 10, 0.1), np.arange(10, 36)])
_LARGEST = 1e150
_NEVER = -700.0


@dataclass(frozen=True)
class Rows:
    """Each is a value for each row, and then the margin of its interval if it has one."""

    centre: Floats
    log_scale: Floats
    log_odds: Floats
    centre_margin: Floats | None = None
    log_scale_margin: Floats | None = None
    log_odds_margin: Floats | None = None

    def thinned(self, most: int = 5000) -> Self:
        """Evenly spaced rows of these, without margins."""
        step = -(-len(self.centre) // most)
        return type(self)(self.centre[::step], self.log_scale[::step], self.log_odds[::step])

    def at_ends(self) -> Iterator[Self]:
        for name in ("centre", "log_scale", "log_odds"):
            if (margin := getattr(self, f"{name}_margin")) is not None:
                for side in (-margin, margin):
                    yield replace(self, **{name: getattr(self, name) + side})


def tail_table(fit: TailFit) -> Floats:
    """The level of Z at each depth: its estimate, lower end and upper end."""
    tail = main_tail(fit)
    table = np.array([tail.level(period).ends for period in np.exp(_DEPTHS)]).T
    return np.maximum.accumulate(table.clip(-_LARGEST, _LARGEST), axis=1)


def without_noise(table: Floats, noise: float) -> Floats:
    """With a lower end for a tail that only looks so heavy for the `noise` in the log scales.

    Where a tail falls as z^−k, lognormal noise raises its levels by exp(k noise² / 2). A tail
    cannot fall faster than the noise's own, for which k noise = √(2 depth).
    """
    logs = np.log(table[0].clip(1e-300))
    slowness = np.gradient(logs, _DEPTHS).clip(1e-9)
    rise = noise * np.minimum(noise / slowness, np.sqrt(2 * _DEPTHS)) / 2
    lower = np.minimum(table[1], table[1] * np.exp(-rise))
    return np.array([table[0], np.maximum.accumulate(lower), table[2]])


def certain_table() -> Floats:
    """That of a Z which is always 1."""
    return np.ones((3, len(_DEPTHS)))


@dataclass(frozen=True)
class Law:
    table: Floats
    floor: float
    ceiling: float
    step: float
    """To which the losses are rounded, or 0."""
    least_seen: float

    def level(self, rows: Rows, period: float, curve: int = 0) -> Floats:
        depths = np.log(period) + log_expit(rows.log_odds)
        z = np.where(depths > 0, np.interp(depths, _DEPTHS, self.table[curve]), 0)
        return np.asarray((rows.centre + np.exp(rows.log_scale) * z).clip(self.floor, self.ceiling))

    def log_chance(self, rows: Rows, tolerance: float | Floats, curve: int = 0) -> Floats:
        z = (self._unrounded(tolerance) - rows.centre) * np.exp(-rows.log_scale)
        levels = self.table[curve]
        depths = np.where(z < levels[-1], np.interp(z, levels, _DEPTHS, left=0), -_NEVER)
        # Below its centre, a row that may stay there is sure to exceed.
        logs = np.where(z < 0, 0, log_expit(rows.log_odds)) - depths
        is_open = (tolerance >= self.floor) & (tolerance < self.ceiling)
        return np.where(is_open, logs, _NEVER * (tolerance >= self.ceiling)).clip(_NEVER)

    def levels(self, rows: Rows, period: float) -> Floats:
        """The estimates, the lower ends and the upper ends."""
        moved = [self.level(rows, period, curve) for curve in (1, 2)]
        moved += [self.level(end, period) for end in rows.at_ends()]
        return _with_ends(self.level(rows, period), moved).clip(self.floor, self.ceiling)

    def chances(self, rows: Rows, tolerance: float) -> Floats:
        """As `levels`, of exceeding the tolerance."""
        moved = [self.log_chance(rows, tolerance, curve) for curve in (1, 2)]
        moved += [self.log_chance(end, tolerance) for end in rows.at_ends()]
        logs = _with_ends(self.log_chance(rows, tolerance), moved)
        # From no chance at all, changes have no scale on which to add up.
        logs[2] = np.where(logs[0] > _NEVER, logs[2], np.max(moved, axis=0))
        return as_chances(logs)

    def _unrounded(self, tolerance: float | Floats) -> float | Floats:
        """A rounded loss exceeds it if it lay beyond the next half step."""
        if not self.step:
            return tolerance
        steps = np.floor((tolerance - self.least_seen) / self.step + 1e-4)
        return np.asarray(self.least_seen + (steps + 0.5) * self.step)


def as_chances(logs: Floats) -> Floats:
    return np.where(logs > _NEVER, np.exp(logs.clip(_NEVER, 0)), 0)


def _with_ends(estimates: Floats, moved: list[Floats]) -> Floats:
    changes = np.array(moved) - estimates
    down, up = np.minimum(changes, 0), np.maximum(changes, 0)
    below, above = (np.sqrt(np.einsum("vr,vr->r", side, side)) for side in (down, up))
    return np.array([estimates, estimates - below, estimates + above])
