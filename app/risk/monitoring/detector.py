"""One stream's detector: a few kilobytes of state, and the events that its values cause.

The events depend on the values and their order alone, not on how they are cut into batches.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from app.risk.core import Floats, Ints
from app.risk.monitoring import drift, ladder, reference, scores, spells, storage
from app.risk.monitoring.constants import (
    CAPPED,
    LARGEST_FIT,
    LATEST_REVIEW,
    LONGEST_PAUSE,
    RECENT,
    REVIEW_SHARE,
    SHORTEST_PAUSE,
    SOONEST_REVIEW,
    STEPS,
    VALUE_CLEAR,
)
from app.risk.monitoring.glitches import fences
from app.risk.monitoring.level import extreme_level
from app.risk.monitoring.review import mean


@dataclass(frozen=True)
class Drift:
    position: int
    since: int


@dataclass(frozen=True)
class Extremes:
    """Values beyond the level, which begin an episode or go on with the open one."""

    positions: Ints
    level: float


@dataclass(frozen=True)
class Ended:
    what: Literal["tail_drift", "extreme_error"]
    position: int


Event = Drift | Extremes | Ended


_QUANTILES = 2000


class Detector:
    def __init__(self, stored: bytes | None = None) -> None:
        self._states = storage.load(stored) if stored else storage.blank()
        self._state: Any = self._states[0]

    @classmethod
    def from_baseline(
        cls,
        values: Floats,
        period: float,
        *,
        in_time_order: bool = True,
        times: Floats | None = None,
        grid: tuple[float, float] = (0, 0),
    ) -> Self:
        """With the origin and step of a `grid`, a smoothed baseline ties with rounded errors.

        `times`, in seconds, tell how many values make a day.
        """
        detector = cls()
        state = detector._state
        state["period"], state["grid"] = period, grid
        values = detector._rounded(values)
        floor, ceiling = fences(values)
        values = np.maximum(values, values[values >= floor].min())
        reference.summarise(state["reference"], values, ceiling)
        genuine = values[values <= ceiling]
        detector._prepare(genuine if in_time_order else _shuffled(genuine), times)
        detector._learn(values if in_time_order else values[:0])
        detector._set_level()
        return detector

    def __bytes__(self) -> bytes:
        return storage.dump(self._states)

    @property
    def needs_history(self) -> bool:
        """Whether it was stored in another layout, and must `relearn` before it takes values."""
        return not self._state["ladder"]["step"]

    def relearn(self, normal: Floats, times: Floats | None) -> None:
        """See again how errors that are known to be normal vary over time."""
        self._state["spells"]["rung"] = -1
        ranks = (np.arange(_QUANTILES) + 0.5) / _QUANTILES * self.reference["n"] + 0.5
        self._prepare(_shuffled(reference.level_at(self.reference, ranks)), times)
        self._learn(self._rounded(np.array(normal)))
        self._set_pause()

    @property
    def reference(self) -> Any:
        return self._state["reference"]

    @property
    def level(self) -> float:
        """A value above it is extreme."""
        return float(self._state["level"])

    @property
    def discount(self) -> float:
        """How many values count as one, because they cluster in time."""
        return float(self._state["discount"])

    @property
    def spell(self) -> int | None:
        """How many successive values are judged as one, if they cluster."""
        rung = self._state["spells"]["rung"]
        if rung < 0 or self.needs_history:
            return None
        return round(float(ladder.lengths(self._state["ladder"])[rung]))

    @property
    def evidence(self) -> float:
        """The evidence of drift, as a share of what raises an alert."""
        strength, surge = self._state["spells"][["strength", "surge"]].tolist()
        return float(max(self._state["strength"], strength, surge if surge >= 1 else 0))

    @property
    def is_drifting(self) -> bool:
        return bool(self._state["drift_at"] >= 0)

    def has_drifted(self, n: int) -> bool:
        """Whether any of the last n values came during a drift."""
        state = self._state
        return self.is_drifting or bool(state["cleared_at"] > max(state["count"] - n, 0))

    @property
    def usual(self) -> float:
        """The baseline's mean."""
        return float(self._state["usual"])

    @property
    def recent(self) -> int:
        """So many of the latest values show how things stand, whatever the time of day."""
        return max(RECENT, self.spell or 0, round(self._state["ladder"]["day"]))

    def severity(self, values: Floats) -> float:
        """How many times as large as the baseline's these errors are, but for the largest few."""
        common = reference.level_at(self.reference, np.array([self.reference["n"] / 100]))[0]
        cap = max(np.sort(values)[-CAPPED - 1 :][0], common)
        origin, unit = self._state["ladder"]["scorer"][["origin", "unit"]].tolist()
        if unit == scores.NO_SPREAD:
            # By the rule of succession, one more value of the baseline might have been so large.
            unit = max((float(cap) - origin) / (int(self.reference["n"]) + 1), unit)
        return min(max((mean(np.minimum(values, cap)) - origin) / unit, 1.0), sys.float_info.max)

    def set_period(self, period: float) -> None:
        if period != self._state["period"]:
            for name in ("evidence", "aged_evidence"):
                self._state[name] *= period / self._state["period"]
            self._state["period"] = period
            self._review()
            self._set_level()

    def continue_episode(self, position: int) -> None:
        """An alert for extreme errors is open already, as of `position`."""
        self._state["extreme_at"] = position

    def scan(self, values: Floats, position: int) -> Iterator[Event]:
        """Take finite values, the first of which has `position` in the stream."""
        state = self._state
        state["count"], ranked = position, self._rounded(values)
        while len(values):
            drifting, level = state["drift_at"] >= 0, self.level
            taken = drift.advance(self._states, ranked)
            extremes = position + (values[:taken] > level).nonzero()[0]
            values, ranked, position = values[taken:], ranked[taken:], position + taken
            yield from self._episodes(extremes, level, drifting)
            if drifting and state["drift_at"] < 0:
                yield Ended("tail_drift", position - 1)
            elif not drifting and state["drift_at"] >= 0:
                yield Drift(position - 1, max(position - self._age_of_drift(), 0))
            if state["ladder"]["seen"] >= state["review_at"]:
                self._review()
            if self.reference["n"] == state["relevel_at"]:
                self._set_level()

    def _prepare(self, typical: Floats, times: Floats | None) -> None:
        state = self._state
        state["usual"] = mean(typical)
        ladder.prepare(state["ladder"], typical, 0.0 if times is None else _values_per_day(times))
        shifts = scores.shifts(state["ladder"]["scorer"], typical)
        state["spells"]["shifts"][: len(shifts)] = shifts

    def _learn(self, normal: Floats) -> None:
        drift.learn(self._states, normal)
        self._state["spells"]["calm_at"] = self._state["ladder"]["seen"]
        self._review()

    def _review(self) -> None:
        """Settle whether errors cluster, and by what spell. An alert keeps its own spell."""
        state, own = self._state, self._state["ladder"]
        discount, rung = ladder.discount(own), state["spells"]["rung"]
        if discount > state["discount"] and not self.is_drifting:
            # What was gathered as if values were more independent is worth that much less.
            strong = state["evidence"] > state["period"] * VALUE_CLEAR
            share = state["evidence"][strong] ** (state["discount"] / discount - 1)
            state["evidence"][strong] *= share
            state["aged_evidence"][strong] *= share
        state["discount"] = discount
        if not self.is_drifting or rung < 0:
            rung = ladder.spell_rung(own) if discount > 1 else -1
        spells.choose(state["spells"], own, rung, state["period"])
        wait = min(max(REVIEW_SHARE * own["seen"], SOONEST_REVIEW), LATEST_REVIEW)
        state["review_at"] = own["seen"] + wait

    def _age_of_drift(self) -> int:
        state = self._state
        if max(state["strength"], state["spells"]["strength"]) < 1:
            return round(float(ladder.lengths(state["ladder"])[state["spells"]["short_rung"]]))
        if state["strength"] < 1 and self.spell:
            return int(state["ladder"]["seen"] - state["spells"]["calm_at"]) + self.spell // STEPS
        likeliest = state["evidence"].argmax()
        return max(
            round(float(state["aged_evidence"][likeliest] / state["evidence"][likeliest])), 1
        )

    def _rounded(self, values: Floats) -> Floats:
        origin, step = self._state["grid"].tolist()
        if not step:
            return values
        with np.errstate(over="ignore"):
            rounded: Floats = np.nan_to_num(origin + step * np.rint((values - origin) / step))
        return rounded

    def _episodes(self, extremes: Ints, level: float, drifting: bool) -> Iterator[Event]:
        """An episode lasts until the extremes pause and there is no drift."""
        if len(extremes):
            pauses = np.flatnonzero(np.diff(extremes) > self._state["pause"]) + 1
            for positions in np.split(extremes, pauses):
                yield from self._end_of_episode(positions[0], drifting)
                self._state["extreme_at"] = positions[-1]
                yield Extremes(positions, level)
        yield from self._end_of_episode(self._state["count"], drifting)

    def _end_of_episode(self, position: int, drifting: bool) -> Iterator[Event]:
        last, pause = int(self._state["extreme_at"]), int(self._state["pause"])
        if not drifting and 0 <= last < position - pause:
            self._state["extreme_at"] = -1
            yield Ended("extreme_error", max(last + pause, int(self._state["cleared_at"])))

    def _set_level(self) -> None:
        """The level is fitted anew whenever the reference has grown fourfold."""
        state, n = self._state, self.reference["n"]
        state["level"] = extreme_level(self.reference, state["period"], self.level, self.discount)
        state["relevel_at"] = 4 * n if n < LARGEST_FIT else math.inf
        self._set_pause()

    def _set_pause(self) -> None:
        pause = min(filter(None, (LONGEST_PAUSE, self.spell, self._state["ladder"]["day"])))
        self._state["pause"] = max(pause, SHORTEST_PAUSE)


def _shuffled(values: Floats) -> Floats:
    return np.random.default_rng(0).permutation(values)


def _values_per_day(times: Floats) -> float:
    """Over the days that have any, but for the first and the last, which may be partial."""
    counts = np.unique(times // 86_400, return_counts=True)[1][1:-1]
    return float(counts.mean()) if len(counts) else 0.0
