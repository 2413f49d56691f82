"""A stream's values as they are pushed, packed into rows, and read back."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from app.features.monitors.views import WorstValue
from app.infra.database import now
from app.risk.core import Floats, Ints

VALUES_PER_ROW = 2**16


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def dated(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M}"


@dataclass(frozen=True)
class Pushed:
    """One stream's part of a push."""

    errors: Floats
    times: Floats | None
    ids: list[Any] | None
    indices: Ints
    """In the push."""
    offsets: Ints
    """Among the push's values that are not null."""

    def rows(self, start: int, monitor_start: int) -> Iterator[dict[str, Any]]:
        received = now()
        for first in range(0, len(self.errors), VALUES_PER_ROW):
            part = slice(first, first + VALUES_PER_ROW)
            errors, offsets = self.errors[part], self.offsets[part]
            times = np.array([received.timestamp()]) if self.times is None else self.times[part]
            has_gaps = offsets[-1] - offsets[0] >= len(errors)
            yield {
                "start": start + first,
                "stop": start + first + len(errors),
                "monitor_start": monitor_start + int(offsets[0]),
                "monitor_stop": monitor_start + int(offsets[-1]) + 1,
                "received_at": received,
                "errors": errors.tobytes(),
                "times": None if self.times is None else times.tobytes(),
                "positions": (monitor_start + offsets).tobytes() if has_gaps else None,
                "ids": None if self.ids is None else to_json(self.ids[part]).decode(),
                "largest": float(errors.max()),
                "earliest": float(times.min()),
                "latest": float(times.max()),
            }


@dataclass(frozen=True)
class StoredValues:
    """The values of some rows, end to end, and the part of them that was asked for."""

    rows: Sequence[Any]
    part: slice

    @functools.cached_property
    def errors(self) -> Floats:
        return np.frombuffer(bytearray().join(row.errors for row in self.rows))[self.part]

    @functools.cached_property
    def positions(self) -> Ints:
        """Among all the values of the monitor."""
        packed = (
            row.positions or np.arange(row.monitor_start, row.monitor_stop).tobytes()
            for row in self.rows
        )
        return np.frombuffer(b"".join(packed), np.int64)[self.part]

    @functools.cached_property
    def times(self) -> Floats:
        packed = (
            row.times or np.float64(row.latest).tobytes() * (row.stop - row.start)
            for row in self.rows
        )
        return np.frombuffer(b"".join(packed))[self.part]

    @property
    def has_times(self) -> bool:
        """Whether the caller gave them all."""
        return all(row.times for row in self.rows)

    def version_changes(self) -> list[tuple[int, str]]:
        """The index of the first value of each model version, but for that of the very first."""
        found, index, last = [], -self.part.start, None
        for row in self.rows:
            if row.model_version not in (None, last) and 0 < index < len(self.errors):
                found.append((index, row.model_version))
            index, last = index + row.stop - row.start, row.model_version or last
        return found

    def described(self, indices: Ints) -> Iterator[tuple[WorstValue, Any]]:
        """These values, each with its row, which was read with its ids."""
        starts = np.cumsum([-self.part.start, *(row.stop - row.start for row in self.rows)])
        ids_of = functools.cache(lambda place: from_json(self.rows[place].ids or "null"))
        for index, place in zip(indices, starts.searchsorted(indices, "right") - 1, strict=True):
            value = WorstValue(
                id=ids[index - starts[place]] if (ids := ids_of(place)) else None,
                position=int(self.positions[index]),
                value=self.errors[index],
                timestamp=moment(self.times[index]),
            )
            yield value, self.rows[place]

    def worst(self, most: int, above: float = -np.inf) -> list[WorstValue]:
        beyond = np.flatnonzero(self.errors > above)
        largest = beyond[np.argsort(-self.errors[beyond], kind="stable")[:most]]
        return [value for value, _ in self.described(largest)]
