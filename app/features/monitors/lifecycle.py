"""Make, change, re-baseline and delete a monitor."""

from typing import Any, get_args

from app.features.monitors import alerts, baselines, fits, sources, store
from app.features.monitors.push import scoped
from app.features.monitors.spec import MonitorSettings, MonitorSpec, RebaselineSpec
from app.features.monitors.store import Stream
from app.features.monitors.tables import ROOT, monitors
from app.features.monitors.views import AlertType
from app.infra.database import new_id, now, upsert
from app.infra.idempotency import IdempotentRequest
from app.infra.problems import ApiError
from app.resources.project import Project
from app.resources.tail_parameters import tail_parameters
from app.risk.monitoring import Detector
from app.webhooks import outbox

_FIT_SETTINGS = {"limit", "window", "refit_every", "return_periods", "confidence"}


def put(project: Project, name: str, spec: MonitorSpec) -> bool:
    """Whether the monitor is new."""
    digest = sources.digest(spec.baseline) if spec.baseline else None
    with project.database.read() as connection:
        exists = store.find_root(connection, project, name) is not None
    if not exists and _create(project, name, spec, digest):
        return True
    with store.opened(project, name, write=True) as root:
        monitor = root.connection.execute(monitors.select().filter_by(id=root.row.monitor_id)).one()
        if digest and digest not in (monitor.first_baseline, monitor.last_baseline):
            raise ApiError(
                409,
                "baseline_exists",
                "This monitor has another baseline. Leave `baseline` out to change the settings, "
                f"or POST it to {store.path(name)}/rebaseline.",
            )
        _change(root, spec)
    return False


def rebaseline(project: Project, name: str, spec: RebaselineSpec, once: IdempotentRequest) -> None:
    with store.opened(project, name) as root:
        if scoped(once, root).recall(root.connection):
            return
    baseline = sources.fetch(project, spec.baseline, root.settings) if spec.baseline else None
    with store.opened(project, name, write=True) as root:
        if scoped(once, root).claim(root.connection, name):
            return
        chosen = [root.of_segment(spec.segment)] if spec.segment else root.with_siblings()
        for stream in chosen:
            start = _start_of_new_normal(stream)
            for kind in get_args(AlertType):
                alerts.resolve(stream, kind)
            if baseline:
                baselines.adopt(stream, baseline, root.row.total)
            else:
                baselines.restart(stream, start)
        if spec.baseline and not spec.segment:
            _update(root, last_baseline=sources.digest(spec.baseline))
    # One fit per transaction, so that pushes go on. After a crash here, the next push fits.
    for segment in () if baseline else [stream.row.segment for stream in chosen]:
        with store.opened(project, name, write=True) as root:
            stream = root.of_segment(segment)
            baselines.end_warm_up(stream, stream.row.length)


def delete(project: Project, name: str) -> None:
    with store.opened(project, name, write=True) as root:
        root.connection.execute(monitors.delete().filter_by(id=root.row.monitor_id))
        root.connection.execute(tail_parameters.delete().where(fits.parameters_of(root.row)))
        outbox.forget(root.connection, project.name, store.path(name))
    project.database.scrub()


def _create(project: Project, name: str, spec: MonitorSpec, digest: str | None) -> bool:
    given = sources.implied_settings(project, spec.baseline) | _given(spec)
    settings = MonitorSettings.model_validate(given)
    baseline = sources.fetch(project, spec.baseline, settings) if spec.baseline else None
    row = {"id": new_id(), "project": project.name, "name": name, "first_baseline": digest}
    row["settings"] = settings.model_dump_json(context=outbox.WITH_SECRETS)
    with project.database.write() as connection:
        insert = upsert(connection, monitors).on_conflict_do_nothing().returning(monitors.c.id)
        if (monitor_id := connection.scalar(insert, {**row, "created_at": now()})) is None:
            return False
        root = baselines.new_stream(connection, monitor_id, ROOT, settings)
        if baseline:
            baselines.adopt(root, baseline, 0)
    return True


def _change(root: Stream, spec: MonitorSpec) -> None:
    old = root.settings
    new = MonitorSettings.model_validate(dict(old) | _given(spec))
    changed = {name for name, value in new if value != getattr(old, name)}
    if not changed:
        return
    _update(root, settings=new.model_dump_json(context=outbox.WITH_SECRETS))
    for stream in root.with_siblings():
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


def _given(spec: MonitorSpec) -> dict[str, Any]:
    return {name: getattr(spec, name) for name in spec.model_fields_set - {"baseline"}}


def _start_of_new_normal(stream: Stream) -> int:
    drift = alerts.find_open(stream, "tail_drift")
    since = drift.since_in_stream if drift else stream.row.start
    return int(max(since, stream.row.length - max(stream.settings.window, stream.settings.warm_up)))


def _update(root: Stream, **values: str) -> None:
    root.connection.execute(monitors.update().filter_by(id=root.row.monitor_id).values(values))
