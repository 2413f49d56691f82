"""Refits by the workers. A push only marks its stream as due; a chore queues the work."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.features.monitors import alerts, baselines, fits, store, watching
from app.features.monitors.store import Stream
from app.features.monitors.tables import monitors, streams
from app.features.monitors.values import moment
from app.infra.database import now
from app.infra.services import Services
from app.jobs import ledger
from app.jobs.analysis import JobSpec, Task
from app.jobs.context import JobContext
from app.jobs.submit import enqueue
from app.resources.project import Project
from app.risk.core import Findings
from app.risk.monitoring import Detector, backtest, stability

_RETRY_AFTER = timedelta(minutes=1)
_AT_A_TIME = 50


class RefitSpec(JobSpec):
    monitor: str
    segment: str


def queue_due(services: Services) -> None:
    """A project's refits come in rounds, between which its analyses and others get a turn."""
    waiting = ledger.is_waiting(REFIT.name, monitors.c.project)
    in_hand = ledger.is_unfinished(streams.c.refit_job)
    due = (
        store.STREAMS.where(streams.c.refit_due_at <= now(), ~in_hand, ~waiting)
        .order_by(streams.c.refit_due_at)
        .limit(_AT_A_TIME)
    )
    with services.database.read() as connection:
        rows = connection.execute(due).all()
    for row in rows:
        # Should the job fail, the stream comes due again.
        claim = streams.update().where(streams.c.id == row.id)
        postpone = claim.where(streams.c.refit_due_at <= now())
        with services.database.write() as connection:
            if connection.execute(postpone.values(refit_due_at=now() + _RETRY_AFTER)).rowcount:
                spec = RefitSpec(monitor=row.monitor, segment=row.segment)
                job_id = enqueue(connection, row.project, REFIT, spec)
                connection.execute(claim.values(refit_job=job_id))
        services.wake(1)


def refit(project: Project, monitor: str, segment: str) -> Callable[[sa.Connection], None]:
    """Bring a stream up to date. This only reads, and what it returns stores the result."""
    with project.database.read() as connection:
        root = store.find_root(connection, project, monitor)
        if (stream := root and root.find(segment)) is None or stream.row.refit_due_at is None:
            return lambda _connection: None
        is_warming = stream.row.detector is None
        change = _end_warm_up(stream) if is_warming else _refit(stream)

    def keep(connection: sa.Connection) -> None:
        # The work is void if the monitor was deleted, changed or re-baselined meanwhile.
        root = store.find_root(connection, project, monitor, lock=True)
        latest = root and root.find(segment)
        if latest is None or (latest.id, latest.row.fit_id) != (stream.id, stream.row.fit_id):
            return
        same = watching.premise if is_warming else lambda own: own.row.settings
        if same(latest) == same(stream):
            change(latest)
            if root and not root.row.in_use:
                alerts.resolve(root, "risk_limit", "moved_to_segments")
        else:
            latest.update(refit_due_at=now())

    return keep


def _end_warm_up(stream: Stream) -> Callable[[Stream], None]:
    outcome = watching.foresee(stream, np.empty(0))

    def change(latest: Stream) -> None:
        latest.update(refit_due_at=None)
        watching.apply(latest, outcome, latest.row.length)
        if outcome.detector:
            latest.update(detector=bytes(outcome.detector))

    return change


def _refit(stream: Stream) -> Callable[[Stream], None]:
    row, settings, baseline = (
        stream.row,
        stream.settings,
        baselines.load(stream, stream.row.baseline_id),
    )
    window, (previous, tail) = stream.window(), fits.current(stream)
    if baseline is None or previous is None:
        return lambda _latest: None
    errors = window.errors
    values = np.concatenate([baseline.recent, errors])[-settings.window :]
    # With too few values of its own, a stream still has its last fit to answer new questions.
    is_enough = len(values) >= min(settings.window, settings.refit_every, previous.n or 1)
    fitted = fits.fit(values, settings) if is_enough else tail or baseline.fitted
    basis = "window" if len(errors) and is_enough else previous.basis
    details: dict[str, Any] = {"count": previous.count, "timestamp": previous.timestamp}
    if len(errors) and is_enough:
        unseen = errors[max(len(errors) - (row.length - row.fitted_length), 0) :]
        levels = previous.return_levels if len(unseen) else []
        details = {
            "count": int(window.positions[-1]) + 1,
            "timestamp": moment(window.times[-1]),
            "stability": stability(Detector(baseline.detector).reference, errors),
            "backtest": [backtest(level.period, level.level.estimate, unseen) for level in levels],
        }
    summary = fits.summarise(fitted, values, settings, basis).model_copy(update=details)
    return lambda latest: fits.record(latest, fitted, summary, row.length)


def _run(spec: RefitSpec, context: JobContext) -> Findings:
    context.on_commit(refit(context.project, spec.monitor, spec.segment))
    return Findings()


REFIT = Task(name="monitor-refits", spec=RefitSpec, run=_run)
