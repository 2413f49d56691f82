"""Make, change, re-baseline and delete a monitor."""

from typing import get_args

import sqlalchemy as sa

from app.features.monitors import alerts, baselines, fits, sources, store
from app.features.monitors.push import scoped
from app.features.monitors.specs import MonitorSettings, MonitorSpec, RebaselineSpec
from app.features.monitors.store import Stream
from app.features.monitors.tables import ROOT, monitors
from app.features.monitors.views import AlertType
from app.features.tail_fits.parameters import tail_parameters
from app.infra.database import Database, now, upsert
from app.infra.idempotency import Once
from app.infra.problems import ApiError
from app.risk.monitoring.detector import Detector
from app.webhooks import outbox

_FIT_SETTINGS = {"limit", "window", "refit_every", "return_periods", "confidence"}


def put(database: Database, name: str, spec: MonitorSpec) -> bool:
    """Whether the monitor is new."""
    digest = sources.digest(spec.baseline) if spec.baseline else None
    with database.read() as connection:
        exists = store.find(connection, name, ROOT) is not None
    if not exists and _create(database, name, spec, digest):
        return True
    with database.write() as connection:
        root = store.lock(connection, name)
        monitor = connection.execute(monitors.select().where(monitors.c.name == name)).one()
        if digest and digest not in (monitor.first_baseline, monitor.last_baseline):
            raise ApiError(
                409,
                "baseline_exists",
                "This monitor has another baseline. Leave `baseline` out to change the settings, "
                f"or POST it to {store.path(name)}/rebaseline.",
            )
        _change(root, spec)
    return False


def rebaseline(database: Database, name: str, spec: RebaselineSpec, once: Once) -> None:
    with database.read() as connection:
        root = store.get(connection, name)
        if scoped(once, root).recall(connection):
            return
    baseline = sources.fetch(database, spec.baseline, root.settings) if spec.baseline else None
    with database.write() as connection:
        root = store.lock(connection, name)
        if scoped(once, root).claim(connection, name):
            return
        if spec.segment:
            chosen = [store.get(connection, name, spec.segment)]
        else:
            chosen = store.streams_of(connection, name)
        for stream in chosen:
            start = _start_of_new_normal(stream)
            for kind in get_args(AlertType):
                alerts.resolve(stream, kind)
            if baseline:
                baselines.adopt(stream, baseline, root.row.total)
            else:
                baselines.restart(stream, start)
        if spec.baseline and not spec.segment:
            _update(connection, name, last_baseline=sources.digest(spec.baseline))
    # One fit per transaction, so that pushes go on. After a crash here, the next push fits.
    for segment in () if baseline else [stream.row.segment for stream in chosen]:
        with database.write() as connection:
            store.lock(connection, name)
            stream = store.get(connection, name, segment)
            baselines.end_warm_up(stream, stream.row.length)


def delete(database: Database, name: str) -> None:
    with database.write() as connection:
        store.lock(connection, name)
        connection.execute(monitors.delete().where(monitors.c.name == name))
        connection.execute(tail_parameters.delete().where(fits.parameters_of(name)))
        outbox.forget(connection, store.path(name))
    database.scrub()


def _create(database: Database, name: str, spec: MonitorSpec, digest: str | None) -> bool:
    given = sources.implied_settings(database, spec.baseline) | spec.model_dump(exclude_unset=True)
    settings = MonitorSettings.model_validate(given)
    baseline = sources.fetch(database, spec.baseline, settings) if spec.baseline else None
    row = {"name": name, "settings": settings.model_dump_json(), "first_baseline": digest}
    with database.write() as connection:
        insert = upsert(connection, monitors).on_conflict_do_nothing().returning(monitors.c.name)
        if connection.scalar(insert, {**row, "created_at": now()}) is None:
            return False
        root = baselines.new_stream(connection, name, ROOT, settings)
        if baseline:
            baselines.adopt(root, baseline, 0)
    return True


def _change(root: Stream, spec: MonitorSpec) -> None:
    old = root.settings
    new = MonitorSettings.model_validate(old.model_dump() | spec.model_dump(exclude_unset=True))
    changed = {name for name, value in new if value != getattr(old, name)}
    if not changed:
        return
    _update(root.connection, root.row.monitor, settings=new.model_dump_json())
    for stream in store.streams_of(root.connection, root.row.monitor):
        row = stream.row
        if row.detector is None:
            baselines.restart(stream, row.start)
            baselines.end_warm_up(stream.reread(), row.length)
            continue
        if "false_alarm_period" in changed:
            detector = Detector(row.detector)
            detector.set_period(new.false_alarm_period)
            stream.update(detector=bytes(detector))
        if "limit" in changed:
            alerts.resolve(stream, "risk_limit")
            if tail := fits.current(stream)[1]:
                chance = fits.summarise(tail, new, "window", root.row.total).limit_probability
                alerts.judge_limit(stream, chance, root.row.total)
        if changed & _FIT_SETTINGS and row.length - row.start >= min(new.refit_every, new.window):
            stream.update(refit_due_at=now())


def _start_of_new_normal(stream: Stream) -> int:
    drift = alerts.find_open(stream, "tail_drift")
    since = drift.since_in_stream if drift else stream.row.start
    return int(max(since, stream.row.length - max(stream.settings.window, stream.settings.warm_up)))


def _update(connection: sa.Connection, name: str, **values: str) -> None:
    connection.execute(monitors.update().where(monitors.c.name == name).values(values))
