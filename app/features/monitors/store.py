"""Lock a monitor's streams, and append and read their values."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import sqlalchemy as sa

from app.features.monitors.spec import MonitorSettings
from app.features.monitors.tables import ROOT, batches, monitors, streams
from app.infra.database import now
from app.infra.problems import not_found
from app.resources.project import AnySelect, Project
from app.risk.core import Floats, Ints

_VALUES_PER_ROW = 2**16

STREAMS = sa.select(
    streams, monitors.c.project, monitors.c.name.label("monitor"), monitors.c.settings
).join_from(streams, monitors)
_BY_ID = STREAMS.where(
    streams.c.monitor_id == sa.bindparam("monitor"), streams.c.segment == sa.bindparam("segment")
)
_UPDATE = streams.update().where(streams.c.id == sa.bindparam("stream"))
_APPEND = batches.insert()


def path(name: str) -> str:
    return f"/v1/monitors/{quote(name, safe='')}"


class StreamRow(NamedTuple):
    """The columns of `STREAMS`."""

    id: str
    monitor_id: str
    segment: str
    total: int
    length: int
    start: int
    warm_until: int
    pushed_at: datetime | None
    fit_id: str | None
    fitted_length: int
    refit_not_before: datetime
    refit_due_at: datetime | None
    refit_job: str | None
    detector: bytes | None
    project: str
    monitor: str
    settings: str


class Stream:
    """A stream's row, with the settings of its monitor."""

    def __init__(self, connection: sa.Connection, row: StreamRow) -> None:
        self.connection = connection
        self.row = row
        self.id = row.id
        self.settings = MonitorSettings.model_validate_json(row.settings)

    def update(self, **values: Any) -> None:
        """Change the stored row; `row` stays as it was read."""
        self.connection.execute(_UPDATE, {"stream": self.id, **values})

    def reread(self) -> "Stream":
        return self.of_segment(self.row.segment)

    def of_segment(self, segment: str | None) -> "Stream":
        if stream := find(self.connection, self.row.monitor_id, segment or ROOT):
            return stream
        raise not_found("segment", segment) if segment else not_found("monitor", self.row.monitor)

    def with_siblings(self) -> "list[Stream]":
        query = STREAMS.where(streams.c.monitor_id == self.row.monitor_id)
        rows = self.connection.execute(query.order_by(streams.c.segment)).all()
        return [Stream(self.connection, StreamRow(**row._mapping)) for row in rows]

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

    def read(self, start: int, stop: int) -> "StoredValues":
        """The values between two of the stream's positions, as far as they are still kept."""
        rows = self.connection.execute(
            batches.select()
            .where(batches.c.stream_id == self.id, batches.c.start < stop)
            .where(batches.c.stop > start, batches.c.stop < stop + _VALUES_PER_ROW)
            .order_by(batches.c.stop)
        ).all()
        first = rows[0].start if rows else start
        return StoredValues(rows, slice(max(start - first, 0), max(stop - first, 0)))

    def window(self) -> "StoredValues":
        length = self.row.length
        return self.read(max(length - self.settings.window, self.row.start), length)


@dataclass(frozen=True)
class StoredValues:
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


def find(connection: sa.Connection, monitor_id: str, segment: str) -> Stream | None:
    row = connection.execute(_BY_ID, {"monitor": monitor_id, "segment": segment}).first()
    return Stream(connection, StreamRow(**row._mapping)) if row else None


@functools.lru_cache(maxsize=1024)
def _root_by_name(project: Project, locked: bool) -> AnySelect:
    query = project.owned(monitors, STREAMS)
    query = query.where(monitors.c.name == sa.bindparam("name"), streams.c.segment == ROOT)
    # Both rows, since after a wait Postgres reads afresh only those that it locks.
    return query.with_for_update(key_share=True) if locked else query


def find_root(
    connection: sa.Connection, project: Project, name: str, *, lock: bool = False
) -> Stream | None:
    """With `lock`, once no other transaction is changing any part of the monitor."""
    row = connection.execute(_root_by_name(project, lock), {"name": name}).first()
    return Stream(connection, StreamRow(**row._mapping)) if row else None


@contextlib.contextmanager
def opened(project: Project, name: str, *, write: bool = False) -> Iterator[Stream]:
    """A monitor's root stream, to read or, locked in a transaction, to change."""
    with project.database.write() if write else project.database.read() as connection:
        if (root := find_root(connection, project, name, lock=write)) is None:
            raise not_found("monitor", name)
        yield root
