"""Take a large monitor's bulk away in short transactions, before the one that deletes it.

Each leaves a working monitor, with less history, so a deletion that is cut short can be repeated.
"""

from collections.abc import Iterator

import sqlalchemy as sa

from app.features.monitors import store
from app.features.monitors.fits import parameters_of
from app.features.monitors.store import Stream
from app.features.monitors.tables import ROOT, batches, events, fits, streams
from app.features.monitors.values import VALUES_PER_ROW
from app.resources.project import Project
from app.resources.tail_parameters import tail_parameters

_ROWS_AT_A_TIME = 500
# A stream's detector and fit take about the space of so many values.
_STREAM_IN_VALUES = 3000


def thin_out(project: Project, name: str) -> None:
    with store.opened(project, name) as root:
        pieces = [*_history(root), *_values_and_segments(root)]
    for piece in pieces:
        with store.opened(project, name, write=True) as root:
            root.connection.execute(piece)
        project.database.checkpoint()


def _history(root: Stream) -> Iterator[sa.Delete]:
    own = streams.c.monitor_id == root.row.monitor_id
    is_earlier = (streams.c.id == fits.c.stream_id) & (streams.c.fit_id != fits.c.id)
    for table, which in (
        (fits, own & is_earlier),
        (events, events.c.monitor_id == root.row.monitor_id),
        (tail_parameters, parameters_of(root.project.name, root.row.monitor)),
    ):
        count = root.connection.execute(sa.select(sa.func.count(table.c.id)).where(which))
        some = sa.select(table.c.id).where(which).limit(_ROWS_AT_A_TIME).correlate(None)
        piece = table.delete().where(table.c.id.in_(some))
        yield from [piece] * (count.scalar_one() // _ROWS_AT_A_TIME)


def _values_and_segments(root: Stream) -> Iterator[sa.Delete]:
    oldest = sa.select(sa.func.min(batches.c.stop)).where(batches.c.stream_id == streams.c.id)
    query = sa.select(*streams.c["id", "segment", "length"], oldest.label("oldest"))
    group, size = [], 0
    for own in root.connection.execute(query.where(streams.c.monitor_id == root.row.monitor_id)):
        if own.length > VALUES_PER_ROW:
            for stop in range(own.oldest or own.length, own.length, VALUES_PER_ROW):
                yield batches.delete().where(batches.c.stream_id == own.id, batches.c.stop <= stop)
        if own.segment != ROOT:
            group.append(own.id)
            size += min(own.length, VALUES_PER_ROW) + _STREAM_IN_VALUES
        if size > VALUES_PER_ROW:
            yield streams.delete().where(streams.c.id.in_(group))
            group, size = [], 0
