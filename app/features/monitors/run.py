"""Refits by the workers. A push only marks its stream as due; a chore queues the work."""

from datetime import timedelta

import numpy as np
import sqlalchemy as sa

from app.features.monitors import baselines, fits, store
from app.features.monitors.store import Stream
from app.features.monitors.tables import streams
from app.infra.database import now
from app.infra.services import Services
from app.jobs import ledger
from app.jobs.analysis import JobSpec, Task
from app.jobs.context import JobContext
from app.jobs.submit import enqueue
from app.risk.core import Findings
from app.risk.monitoring import backtest, stability

_RETRY_AFTER = timedelta(minutes=1)
_AT_A_TIME = 50


class RefitSpec(JobSpec):
    monitor: str
    segment: str


def queue_due(services: Services) -> None:
    """Refits go ahead of analyses, so they come in rounds, between which analyses get a turn."""
    waiting = ledger.is_waiting(REFIT.name)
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


def _run(spec: RefitSpec, context: JobContext) -> Findings:
    with context.database.read() as connection:
        root = store.find_root(connection, context.project, spec.monitor)
        stream = root and store.find(connection, root.row.monitor_id, spec.segment)
        if stream is None or (baseline := baselines.stored(stream)) is None:
            return Findings()
        window, previous = stream.window(), fits.current(stream)[0]
    row, settings, errors = stream.row, stream.settings, window.errors
    if not len(errors):
        context.on_commit(lambda connection: Stream(connection, row).update(refit_due_at=None))
        return Findings()
    fitted = fits.fit(np.concatenate([baseline.recent, errors])[-settings.window :], settings)
    unseen = errors[max(len(errors) - (row.length - row.fitted_length), 0) :]
    levels = previous.return_levels if previous and len(unseen) else []
    summary = fits.summarise(fitted, settings, "window", int(window.positions[-1]) + 1)
    checks = {
        "stability": stability(baseline.detector.reference, errors),
        "backtest": [backtest(level.period, level.level.estimate, unseen) for level in levels],
    }

    def keep(connection: sa.Connection) -> None:
        # The fit is void if the monitor was deleted, changed or re-baselined meanwhile.
        store.find_root(connection, context.project, spec.monitor, lock=True)
        latest = store.find(connection, row.monitor_id, spec.segment)
        if latest is None or latest.row.fit_id != row.fit_id:
            return
        if latest.settings == settings:
            fits.record(latest, fitted, summary.model_copy(update=checks), row.length)
        else:
            latest.update(refit_due_at=now())

    context.on_commit(keep)
    return Findings()


REFIT = Task(name="monitor-refits", spec=RefitSpec, run=_run)
