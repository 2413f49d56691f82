"""Find, lock and change a monitor's streams, and read their values."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

import sqlalchemy as sa

from app.features.monitors.spec import MonitorSettings
from app.features.monitors.tables import ROOT, batches, monitors, streams
from app.features.monitors.values import VALUES_PER_ROW, StoredValues
from app.infra.database import new_id, now
from app.infra.problems import not_found
from app.resources.project import AnySelect, Project


class StreamRow(NamedTuple):
    """The columns of `STREAMS`, in their order."""

    id: str
    monitor_id: str
    segment: str
    refit_not_before: datetime
    project: str
    monitor: str
    settings: str
    given_id: str | None
    total: int = 0
    length: int = 0
    start: int = 0
    warm_until: int = 0
    pushed_at: datetime | None = None
    fit_id: str | None = None
    fitted_length: int = 0
    refit_due_at: datetime | None = None
    refit_job: str | None = None
    detector: bytes | None = None
    baseline_id: str | None = None
    model_version: str | None = None
    silent_at: datetime | None = None
    null_share: float | None = None
    negative_at: int | None = None

    @property
    def in_use(self) -> bool:
        return self.length > 0 or self.total == 0


_FROM_MONITOR = {
    "project": monitors.c.project,
    "monitor": monitors.c.name.label("monitor"),
    "settings": monitors.c.settings,
    "given_id": monitors.c.baseline_id.label("given_id"),
}
STREAMS = sa.select(
    *(
        _FROM_MONITOR[name] if name in _FROM_MONITOR else streams.c[name]
        for name in StreamRow._fields
    )
).join_from(streams, monitors)
# A monitor whose values all have segments makes no use of its root stream.
IN_USE = (streams.c.length > 0) | (streams.c.total == 0)

_OF_MONITOR = STREAMS.where(streams.c.monitor_id == sa.bindparam("monitor"))
_BY_SEGMENT = _OF_MONITOR.where(streams.c.segment == sa.bindparam("segment"))
_UPDATE = streams.update().where(streams.c.id == sa.bindparam("stream"))
_READ = {
    with_ids: sa.select(*(own for own in batches.c if with_ids or own.name != "ids"))
    .where(batches.c.stream_id == sa.bindparam("stream"), batches.c.start < sa.bindparam("stop"))
    .where(batches.c.stop > sa.bindparam("start"), batches.c.stop < sa.bindparam("beyond"))
    .order_by(batches.c.stop)
    for with_ids in (False, True)
}

_settings = functools.lru_cache(maxsize=256)(MonitorSettings.model_validate_json)


def path(name: str) -> str:
    return f"/v1/monitors/{quote(name, safe='')}"


class Stream:
    """A stream's row, with the settings of its monitor."""

    def __init__(self, connection: sa.Connection, project: Project, row: StreamRow) -> None:
        self.connection, self.project, self.row, self.id = connection, project, row, row.id

    @property
    def settings(self) -> MonitorSettings:
        return _settings(self.row.settings)

    def update(self, **values: Any) -> None:
        update_all([(self, values)])

    def find(self, segment: str) -> "Stream | None":
        return next(iter(self._select(_BY_SEGMENT, segment=segment)), None)

    def of_segment(self, segment: str | None) -> "Stream":
        if stream := self.find(segment or ROOT):
            return stream
        raise not_found("segment", segment) if segment else not_found("monitor", self.row.monitor)

    def with_siblings(self, *which: sa.ColumnElement[bool]) -> "list[Stream]":
        return self._select(_OF_MONITOR.where(*which).order_by(streams.c.segment))

    def _select(self, query: AnySelect, **values: str) -> "list[Stream]":
        rows = self.connection.execute(query, {"monitor": self.row.monitor_id, **values})
        return [Stream(self.connection, self.project, StreamRow._make(row)) for row in rows]

    def unstored_sibling(self, segment: str) -> "Stream":
        own, warm_up = self.row, self.settings.warm_up
        shared = (own.project, own.monitor, own.settings, own.given_id)
        row = StreamRow(new_id(), own.monitor_id, segment, now(), *shared, warm_until=warm_up)
        return Stream(self.connection, self.project, row)

    def read(self, start: int, stop: int, *, with_ids: bool = False) -> StoredValues:
        """The values between two of the stream's positions, as far as they are still kept."""
        bounds = {"start": start, "stop": stop, "beyond": stop + VALUES_PER_ROW}
        rows = self.connection.execute(_READ[with_ids], {"stream": self.id, **bounds}).all()
        first = rows[0].start if rows else start
        return StoredValues(rows, slice(max(start - first, 0), max(stop - first, 0)))

    def window(self) -> StoredValues:
        length = self.row.length
        return self.read(max(length - self.settings.window, self.row.start), length)


def insert_all(new: Sequence[Stream]) -> None:
    rows = [{own.name: getattr(stream.row, own.name) for own in streams.c} for stream in new]
    new[0].connection.execute(streams.insert(), rows)


def update_all(changes: Sequence[tuple[Stream, dict[str, Any]]]) -> None:
    """In one statement, so each must name the same columns."""
    for stream, values in changes:
        stream.row = stream.row._replace(**values)
    if changes:
        rows = [{"stream": stream.id, **values} for stream, values in changes]
        changes[0][0].connection.execute(_UPDATE, rows)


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
    return Stream(connection, project, StreamRow._make(row)) if row else None


@contextlib.contextmanager
def opened(project: Project, name: str, *, write: bool = False) -> Iterator[Stream]:
    """A monitor's root stream, to read or, locked in a transaction, to change."""
    with project.database.write() if write else project.database.read() as connection:
        if (root := find_root(connection, project, name, lock=write)) is None:
            raise not_found("monitor", name)
        yield root
