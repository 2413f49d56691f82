"""Keep what monitors store within bounds."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from app.features.monitors.fits import parameters_of
from app.features.monitors.specs import MonitorSettings
from app.features.monitors.store import Row
from app.features.monitors.tables import alerts, batches, fits, monitors, streams
from app.features.tail_fits.parameters import tail_parameters
from app.infra.database import now
from app.infra.services import Services

MOST_FITS = 10_000
# Deleting more in one transaction would hold up pushes.
_VALUES_AT_A_TIME = 250_000
_NEVER = datetime.fromtimestamp(0, UTC)

_STREAMS = sa.select(
    streams.c.id, streams.c.monitor, streams.c.segment, streams.c.length, streams.c.fit_id
).add_columns(monitors.c.settings)
_OLDEST_BATCH = (
    sa.select(batches.c.stop, batches.c.received_at)
    .where(batches.c.stream_id == sa.bindparam("stream"))
    .order_by(batches.c.stop)
    .limit(1)
)


def expire_values(services: Services) -> None:
    database = services.database
    for stream, settings, cutoff in _streams(services):
        kept = max(settings.retention_values, settings.window, settings.warm_up)
        while stream.length > kept or cutoff > _NEVER:
            with database.read() as connection:
                oldest = connection.execute(_OLDEST_BATCH, {"stream": stream.id}).first()
            if not oldest or (oldest.stop > stream.length - kept and oldest.received_at >= cutoff):
                break
            near = (batches.c.stream_id == stream.id) & (
                batches.c.stop < oldest.stop + _VALUES_AT_A_TIME
            )
            # Up to the last expired one, so that what remains has no gap.
            last = sa.select(sa.func.max(batches.c.stop)).where(
                near, (batches.c.stop <= stream.length - kept) | (batches.c.received_at < cutoff)
            )
            with database.write() as connection:
                stop = connection.scalar(last) or 0
                connection.execute(batches.delete().where(near, batches.c.stop <= stop))


def expire_history(services: Services) -> None:
    """A stream's current fit and its open alerts stay, however old."""
    for stream, _, cutoff in _streams(services):
        own = fits.c.stream_id == stream.id
        newest = sa.select(fits.c.created_at).where(own).order_by(fits.c.id.desc())
        with services.database.read() as connection:
            crowded_out = connection.scalar(newest.offset(MOST_FITS).limit(1)) or _NEVER
        if (before := max(cutoff, crowded_out)) == _NEVER:
            continue
        with services.database.write() as connection:
            connection.execute(
                fits.delete().where(own, fits.c.created_at < before, fits.c.id != stream.fit_id)
            )
            connection.execute(
                tail_parameters.delete().where(
                    parameters_of(stream.monitor),
                    tail_parameters.c.label == (stream.segment or None),
                    tail_parameters.c.created_at < before,
                )
            )
            connection.execute(
                alerts.delete().where(
                    alerts.c.stream_id == stream.id, alerts.c.resolved_at < cutoff
                )
            )


def _streams(services: Services) -> list[tuple[Row, MonitorSettings, datetime]]:
    """Each with the time before which nothing is kept, by its own retention or the operator's."""
    with services.database.read() as connection:
        rows = connection.execute(_STREAMS.join_from(streams, monitors)).all()
    found = []
    for row in rows:
        settings = MonitorSettings.model_validate_json(row.settings)
        days = [*filter(None, (settings.retention_days, services.settings.retention_days))]
        found.append((row, settings, now() - timedelta(days=min(days)) if days else _NEVER))
    return found
