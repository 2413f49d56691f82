"""Take a batch: one transaction stores it, moves the detector on and raises its alerts."""

import dataclasses
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.features.monitors import alerts, baselines, store
from app.features.monitors.spec import MOST_SEGMENTS, ErrorBatch
from app.features.monitors.store import Stream
from app.features.monitors.tables import streams
from app.features.monitors.views import PushReceipt
from app.infra.database import now
from app.infra.idempotency import IdempotentRequest, sha256
from app.resources.project import Project
from app.risk.core import Floats, InputError, losses
from app.risk.monitoring import Detector, Drift, Ended, Extremes


def push(project: Project, name: str, batch: ErrorBatch, once: IdempotentRequest) -> str:
    """The receipt as JSON, once the batch is durable."""
    errors, actual, predicted, times = (
        np.array(column or (), float)
        for column in (batch.values, batch.actual, batch.predicted, batch.timestamps)
    )
    with store.opened(project, name, write=True) as root:
        if batch.values is None:
            errors = losses(actual, predicted, root.settings.loss)
        present = (errors == errors).nonzero()[0]
        total = root.row.total + len(present)
        extremes: list[int] = []
        if len(present):
            stream = _segment(root, batch.segment) if batch.segment else root
            stream.append(root.row.total, errors[present], times[present] if len(times) else None)
            extremes, changes = _watch(stream, errors[present])
            if stream is root:
                root.update(total=total, **changes)
            else:
                stream.update(**changes)
                root.update(total=total)
        receipt = PushReceipt(
            accepted=len(present), count=total, extremes=present[extremes].tolist()
        ).model_dump_json()
        # Replays are rare, so undoing one costs less than asking first.
        if earlier := scoped(once, root).claim(root.connection, receipt):
            root.connection.rollback()
            return earlier
    return receipt


def scoped(once: IdempotentRequest, root: Stream) -> IdempotentRequest:
    """A monitor that is deleted and made again does not remember its predecessor's keys."""
    if once.digest is None:
        return once
    return dataclasses.replace(once, digest=sha256(f"{root.id} {once.digest}".encode()))


def _segment(root: Stream, segment: str) -> Stream:
    if stream := store.find(root.connection, root.row.monitor_id, segment):
        return stream
    siblings = sa.select(sa.func.count()).where(streams.c.monitor_id == root.row.monitor_id)
    if root.connection.execute(siblings).scalar_one() > MOST_SEGMENTS:
        raise InputError(
            "too_many_segments",
            f"segment: a monitor has {MOST_SEGMENTS:,} at most. Merge some, or add a monitor.",
        )
    stream = baselines.new_stream(root.connection, root.row.monitor_id, segment, root.settings)
    if baseline := baselines.given_to(root):
        return baselines.adopt(stream, baseline, root.row.total)
    return stream


def _watch(stream: Stream, errors: Floats) -> tuple[list[int], dict[str, Any]]:
    """The indices of the extreme errors, and the stream's columns that change."""
    first, length = stream.row.length, stream.row.length + len(errors)
    extremes: list[int] = []
    changes: dict[str, Any] = {"length": length, "pushed_at": now()}
    if stream.row.detector is None:
        stream = baselines.end_warm_up(stream, length)
    if (row := stream.row).detector is None:
        return extremes, changes
    detector, position = Detector(row.detector), max(first, row.warm_until)
    for event in detector.scan(errors[position - first :], position):
        match event:
            case Drift():
                alerts.report_drift(stream, event, detector)
            case Extremes(positions):
                alerts.report_extremes(stream, event, errors[positions - first])
                extremes += (positions - first).tolist()
            case Ended(kind):
                alerts.resolve(stream, kind)
    if row.refit_due_at is None and length - row.fitted_length >= stream.settings.refit_every:
        changes["refit_due_at"] = row.refit_not_before
    return extremes, {**changes, "detector": bytes(detector)}
