"""Lock a monitor's streams, and append and read their values."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import numpy as np
import sqlalchemy as sa

from app.features.monitors.specs import MonitorSettings
from app.features.monitors.tables import ROOT, batches, monitors, streams
from app.infra.database import now
from app.infra.problems import not_found
from app.risk.types import Floats, Ints

Row = Any

_VALUES_PER_ROW = 2**16

_STREAM = sa.select(streams, monitors.c.settings).join_from(streams, monitors)
_BY_NAME = _STREAM.where(
    streams.c.monitor == sa.bindparam("name"), streams.c.segment == sa.bindparam("segment")
)
# Both rows, since after a wait Postgres reads afresh only those that it locks.
_LOCK = _BY_NAME.with_for_update(key_share=True)
_UPDATE = streams.update().where(streams.c.id == sa.bindparam("stream"))
_APPEND = batches.insert()


def path(name: str) -> str:
    return f"/v1/monitors/{quote(name, safe='')}"


class Stream:
    """A stream's row, with the settings of its monitor."""

    def __init__(self, connection: sa.Connection, row: Row) -> None:
        self.connection = connection
        self.row = row
        self.id: str = row.id
        self.settings = MonitorSettings.model_validate_json(row.settings)

    def update(self, **values: Any) -> None:
        """Change the stored row; `row` stays as it was read."""
        self.connection.execute(_UPDATE, {"stream": self.id, **values})

    def reread(self) -> "Stream":
        return get(self.connection, self.row.monitor, self.row.segment)

    def append(self, monitor_start: int, errors: Floats, times: Floats | None) -> None:
        for offset in range(0, len(errors), _VALUES_PER_ROW):
            part = slice(offset, min(offset + _VALUES_PER_ROW, len(errors)))
            row = {
                "stream_id": self.id,
                "start": self.row.length + part.start,
                "stop": self.row.length + part.stop,
                "monitor_start": monitor_start + offset,
                "received_at": now(),
                "errors": errors[part].tobytes(),
                "times": None if times is None else times[part].tobytes(),
            }
            self.connection.execute(_APPEND, row)

    def read(self, start: int, stop: int) -> "Stretch":
        """The values between two of the stream's positions, as far as they are still kept."""
        rows = self.connection.execute(
            batches.select()
            .where(batches.c.stream_id == self.id, batches.c.start < stop)
            .where(batches.c.stop > start, batches.c.stop < stop + _VALUES_PER_ROW)
            .order_by(batches.c.stop)
        ).all()
        first = rows[0].start if rows else start
        return Stretch(rows, slice(max(start - first, 0), max(stop - first, 0)))

    def window(self) -> "Stretch":
        length = self.row.length
        return self.read(max(length - self.settings.window, self.row.start), length)


@dataclass(frozen=True)
class Stretch:
    """Consecutive values of a stream."""

    rows: Any
    part: slice

    @property
    def errors(self) -> Floats:
        return np.frombuffer(bytearray().join(row.errors for row in self.rows))[self.part]

    @property
    def positions(self) -> Ints:
        """Among all the values of the monitor."""
        ranges = [row.monitor_start + np.arange(row.stop - row.start) for row in self.rows]
        return np.concatenate([np.empty(0, np.int64), *ranges])[self.part]

    @property
    def times(self) -> Floats:
        packed = (
            row.times or np.float64(row.received_at.timestamp()).tobytes() * (row.stop - row.start)
            for row in self.rows
        )
        return np.frombuffer(b"".join(packed))[self.part]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def find(connection: sa.Connection, name: str, segment: str) -> Stream | None:
    row = connection.execute(_BY_NAME, {"name": name, "segment": segment}).first()
    return Stream(connection, row) if row else None


def get(connection: sa.Connection, name: str, segment: str | None = None) -> Stream:
    if stream := find(connection, name, segment or ROOT):
        return stream
    if segment and find(connection, name, ROOT):
        raise not_found("segment", segment)
    raise not_found("monitor", name)


def lock_if_exists(connection: sa.Connection, name: str) -> Stream | None:
    """The root stream, once no other transaction is changing any part of the monitor."""
    row = connection.execute(_LOCK, {"name": name, "segment": ROOT}).first()
    return Stream(connection, row) if row else None


def lock(connection: sa.Connection, name: str) -> Stream:
    if root := lock_if_exists(connection, name):
        return root
    raise not_found("monitor", name)


def streams_of(connection: sa.Connection, name: str) -> list[Stream]:
    query = _STREAM.where(streams.c.monitor == name).order_by(streams.c.segment)
    return [Stream(connection, row) for row in connection.execute(query).all()]
