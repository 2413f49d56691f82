"""One stream's detector: a few kilobytes of state, and the events that its values cause.

The events depend on the values and their order alone, not on how they are cut into batches.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from app.risk.core import Floats, Ints
from app.risk.monitoring import drift, reference
from app.risk.monitoring.level import LARGEST_FIT, extreme_level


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


Event = Drift | Extremes | Ended


# The first line of a stored detector. It names every field with its type and length, so that a
# migration can read the rest with NumPy alone. Any change of the state needs a new version.
FORMAT = (
    json.dumps(
        {"format": "detector", "version": 1, "fields": drift.STATE.descr}, separators=(",", ":")
    ).encode()
    + b"\n"
)


class Detector:
    def __init__(self, stored: bytes) -> None:
        if not stored.startswith(FORMAT):
            raise ValueError("a stored detector has another format, and was not migrated")
        self._states = np.frombuffer(bytearray(stored[len(FORMAT) :]), drift.STATE)
        self._state: Any = self._states[0]

    @classmethod
    def from_baseline(
        cls,
        values: Floats,
        period: float,
        *,
        in_time_order: bool = True,
        grid: tuple[float, float] = (0, 0),
    ) -> Self:
        """With the origin and step of a `grid`, a smoothed baseline ties with rounded errors."""
        detector = cls(FORMAT + bytes(drift.STATE.itemsize))
        state = detector._state
        state["drift_at"] = state["extreme_at"] = -1
        state["pending"] = state["clustering"]["discount"] = 1
        state["level"] = math.inf
        state["grid"] = grid
        values = detector._rounded(values)
        reference.summarise(state["reference"], values)
        if in_time_order:
            drift.learn_clustering(detector._states, np.array(values[-drift.REMEMBERED :]))
        detector.set_period(period)
        return detector

    def __bytes__(self) -> bytes:
        return FORMAT + self._states.tobytes()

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
        return float(self._state["clustering"]["discount"])

    @property
    def evidence(self) -> float:
        """The evidence of drift, as a share of what raises an alert."""
        return float(self._state["evidence"].mean() / self._state["period"] / drift.THRESHOLD)

    def set_period(self, period: float) -> None:
        if period != self._state["period"]:
            for name in ("evidence", "aged_evidence"):
                self._state[name] *= period / (self._state["period"] or period)
            self._state["period"] = period
            self._set_level()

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
                yield Ended("tail_drift")
            elif not drifting and state["drift_at"] >= 0:
                likeliest = state["evidence"].argmax()
                age = state["aged_evidence"][likeliest] / state["evidence"][likeliest]
                yield Drift(position - 1, max(position - round(age), 0))
            if self.reference["n"] == state["relevel_at"]:
                self._set_level()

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
            pauses = np.flatnonzero(np.diff(extremes) > drift.HOLD) + 1
            for positions in np.split(extremes, pauses):
                yield from self._end_of_episode(positions[0], drifting)
                self._state["extreme_at"] = positions[-1]
                yield Extremes(positions, level)
        yield from self._end_of_episode(self._state["count"], drifting)

    def _end_of_episode(self, position: int, drifting: bool) -> Iterator[Event]:
        if not drifting and 0 <= self._state["extreme_at"] < position - drift.HOLD:
            self._state["extreme_at"] = -1
            yield Ended("extreme_error")

    def _set_level(self) -> None:
        """The level is fitted anew whenever the reference has grown fourfold."""
        state, n = self._state, self.reference["n"]
        state["level"] = extreme_level(self.reference, state["period"], self.level, self.discount)
        state["relevel_at"] = 4 * n if n < LARGEST_FIT else math.inf
