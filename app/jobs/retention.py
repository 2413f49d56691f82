"""Delete jobs and datasets, on request and with age; never one that is needed."""

import contextlib
from collections.abc import Collection
from datetime import datetime, timedelta

import sqlalchemy as sa

from app.datasets import store as datasets
from app.datasets.tables import datasets as dataset_table
from app.infra import files
from app.infra.database import Database, now
from app.infra.problems import ApiError
from app.infra.services import Services
from app.jobs import ledger
from app.jobs.rows import JobHeader, Status
from app.jobs.tables import blobs, holds, jobs
from app.resources.uses import uses
from app.webhooks import outbox

PINNED = "pinned"
_OWN_TASKS_KEPT = timedelta(minutes=5)


def delete(connection: sa.Connection, project: str, job: JobHeader) -> None:
    """Delete a job with all that it made. A worker that is running it notices and stops."""
    ledger.lock(connection, job.id)
    if holder := connection.scalar(sa.select(holds.c.job_id).where(holds.c.held_id == job.id)):
        detail = f"Job {holder} still needs the result of {job.id}; wait for it or cancel it."
        raise ApiError(409, "result_in_use", detail)
    datasets.require_unheld(connection, dataset_table.c.job_id == job.id)
    connection.execute(jobs.delete().where(jobs.c.id == job.id))
    outbox.forget(connection, project, job.path)


def expire(own_tasks: Collection[str], services: Services) -> None:
    """Forget the service's own finished tasks, and apply the operator's retention."""
    database, days = services.database, services.settings.retention_days
    exists = sa.or_(*(sa.exists().where(own.c.id == uses.c.id) for own in (jobs, dataset_table)))
    with database.read() as connection:
        gone = connection.scalars(sa.select(uses.c.id).where(~exists).limit(10_000)).all()
    with database.write() as connection:
        own = jobs.c.kind.in_(own_tasks) & (jobs.c.finished_at < now() - _OWN_TASKS_KEPT)
        connection.execute(jobs.delete().where(own))
        connection.execute(uses.delete().where(uses.c.id.in_(gone)))
    if days is not None:
        _delete_unused(database, now() - timedelta(days=days))
    sweep_files(services)
    database.scrub()


def sweep_files(services: Services) -> None:
    files.sweep(services.database, [dataset_table.c.id, blobs.c.file_id])


def _delete_unused(database: Database, cutoff: datetime) -> None:
    def is_wanted(table: sa.Table) -> sa.ColumnElement[bool]:
        is_used = sa.exists().where(uses.c.id == table.c.id, uses.c.used_at >= cutoff)
        return sa.or_(is_used, table.c.tags[PINNED].as_string().is_not(None))

    is_abandoned = (jobs.c.status == Status.AWAITING_INPUT) & (jobs.c.created_at < cutoff)
    old_jobs = sa.select(*jobs.c["project", *JobHeader.columns()]).where(
        (jobs.c.finished_at < cutoff) | is_abandoned,
        ~is_wanted(jobs),
        ~sa.exists().where(dataset_table.c.job_id == jobs.c.id, is_wanted(dataset_table)),
    )
    old_uploads = sa.select(dataset_table.c.id).where(
        dataset_table.c.job_id.is_(None),
        dataset_table.c.created_at < cutoff,
        ~is_wanted(dataset_table),
    )
    with database.read() as connection:
        job_ids = connection.scalars(old_jobs.with_only_columns(jobs.c.id)).all()
        upload_ids = connection.scalars(old_uploads).all()
    # Each is checked again in its write, since it may have been pinned or used meanwhile.
    # Whatever a live job still holds is refused now and goes in a later round.
    for job_id in job_ids:
        with contextlib.suppress(ApiError), database.write() as connection:
            ledger.lock(connection, job_id)
            if row := connection.execute(old_jobs.where(jobs.c.id == job_id)).first():
                delete(connection, row.project, JobHeader(*row[1:]))
    for dataset_id in upload_ids:
        still_old = old_uploads.where(dataset_table.c.id == dataset_id).with_for_update()
        with contextlib.suppress(ApiError), database.write() as connection:
            if connection.scalar(still_old):
                datasets.delete(connection, dataset_id)
