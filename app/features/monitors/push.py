"""Take a batch: one transaction stores it, moves the detectors on and raises their alerts."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.features.monitors import alerts, baselines, history, silence, store, watching
from app.features.monitors.baselines import Baseline
from app.features.monitors.spec import MOST_SEGMENTS, ErrorBatch
from app.features.monitors.store import Stream
from app.features.monitors.tables import ROOT, batches, streams
from app.features.monitors.values import Pushed, dated, moment
from app.features.monitors.views import PushReceipt
from app.features.monitors.watching import Outcome
from app.infra.database import now
from app.infra.idempotency import IdempotentRequest, sha256
from app.resources.project import Project
from app.risk.core import Floats, InputError, Loss, losses
from app.risk.monitoring import Extremes

# The share of nulls is that of about so many of the latest values.
_NULLS_REMEMBERED = 1000
_SCANNED_UNDER_LOCK = 20_000
_APPEND = batches.insert()


def push(project: Project, name: str, batch: ErrorBatch, idempotent: IdempotentRequest) -> str:
    """The receipt as JSON, once the batch is durable."""
    foreseen: dict[str, Outcome] = {}
    parts, loss = dict[str, Pushed](), None
    if batch.segments or len(batch.values or batch.actual or ()) > _SCANNED_UNDER_LOCK:
        # Other pushes must not wait for a long scan, or for many segments' fits.
        with store.opened(project, name) as root:
            parts = _split(batch, loss := root.settings.loss)
            foreseen = _outcomes(_streams(root, parts)[0], parts, {})
    with store.opened(project, name, write=True) as root:
        if root.settings.loss != loss:
            parts = _split(batch, root.settings.loss)
        chosen, given = _streams(root, parts)
        outcomes = _outcomes(chosen, parts, foreseen)
        extremes = _extremes(chosen, parts, outcomes)
        accepted = sum(len(part.errors) for part in parts.values())
        receipt = PushReceipt(
            accepted=accepted, count=root.row.total + accepted, extremes=extremes
        ).model_dump_json()
        if earlier := scoped(idempotent, root).claim(root.connection, receipt):
            return earlier
        _store_new([own for own in chosen if own.row.segment and not own.row.length], root, given)
        _take(root, chosen, parts, outcomes, batch)
    return receipt


def scoped(idempotent: IdempotentRequest, root: Stream) -> IdempotentRequest:
    """A monitor that is deleted and made again does not remember its predecessor's keys."""
    if idempotent.digest is None:
        return idempotent
    return dataclasses.replace(idempotent, digest=sha256(f"{root.id} {idempotent.digest}".encode()))


def _split(batch: ErrorBatch, loss: Loss) -> dict[str, Pushed]:
    """The values that are not null, by segment."""
    if batch.values is None:
        errors = losses(_numbers(batch.actual), _numbers(batch.predicted), loss)
    else:
        errors = _numbers(batch.values)
    times, present = _numbers(batch.timestamps), (errors == errors).nonzero()[0]
    members: dict[str, Any] = defaultdict(list)
    if batch.segments:
        for offset, index in enumerate(present.tolist()):
            members[ROOT if (own := batch.segments[index]) is None else str(own)].append(offset)
    elif len(present):
        members[batch.segment or ROOT] = np.arange(len(present))
    if len(members.keys() - {ROOT}) > MOST_SEGMENTS:
        raise _too_many_segments()
    parts = {}
    for segment, offsets in members.items():
        indices = present if len(offsets) == len(present) else present[offsets]
        ids = [batch.ids[index] for index in indices.tolist()] if batch.ids else None
        own_times = times[indices] if len(times) else None
        parts[segment] = Pushed(errors[indices], own_times, ids, indices, np.asarray(offsets))
    return parts


def _numbers(column: Sequence[Any] | None) -> Floats:
    """A null becomes NaN."""
    return np.fromiter(column or (), float, len(column or ()))


def _streams(root: Stream, segments: Iterable[str]) -> tuple[list[Stream], Baseline | None]:
    """Each segment's stream, and the baseline from which those that are not yet stored start."""
    named = [segment for segment in segments if segment != ROOT]
    many = len(named) > 1
    stored = root.with_siblings(streams.c.segment.in_(named)) if many else map(root.find, named)
    found, given = {own.row.segment: own for own in (root, *stored) if own}, None
    if missing := [segment for segment in named if segment not in found]:
        count = sa.select(sa.func.count()).where(streams.c.monitor_id == root.row.monitor_id)
        if root.connection.execute(count).scalar_one() - 1 + len(missing) > MOST_SEGMENTS:
            raise _too_many_segments()
        given = baselines.load(root, root.row.given_id)
        for segment in missing:
            found[segment] = own = root.unstored_sibling(segment)
            if given:
                own.row = own.row._replace(detector=given.detector, warm_until=0)
    return [found[segment] for segment in segments], given


def _too_many_segments() -> InputError:
    detail = f"segment: a monitor has {MOST_SEGMENTS:,} at most. Merge some, or add a monitor."
    return InputError("too_many_segments", detail)


def _outcomes(
    chosen: list[Stream], parts: dict[str, Pushed], foreseen: dict[str, Outcome]
) -> dict[str, Outcome]:
    found = {}
    for stream, (segment, part) in zip(chosen, parts.items(), strict=True):
        holds = segment in foreseen and foreseen[segment].premise == watching.premise(stream)
        found[segment] = (
            foreseen[segment] if holds else watching.foresee(stream, part.errors, part.times)
        )
    return found


def _extremes(
    chosen: list[Stream], parts: dict[str, Pushed], outcomes: dict[str, Outcome]
) -> list[int]:
    """Their indices in the batch."""
    found: list[int] = []
    for stream, part, outcome in zip(chosen, parts.values(), outcomes.values(), strict=True):
        for event in outcome.events:
            if isinstance(event, Extremes):
                own = event.positions - stream.row.length
                found += part.indices[own[own >= 0]].tolist()
    return sorted(found)


def _store_new(new: list[Stream], root: Stream, given: Baseline | None) -> None:
    if new:
        store.insert_all(new)
        if given:
            baselines.adopt(new, given, root.row.total)


def _take(
    root: Stream,
    chosen: list[Stream],
    parts: dict[str, Pushed],
    outcomes: dict[str, Outcome],
    batch: ErrorBatch,
) -> None:
    version, before = batch.model_version, root.row
    rows = [
        row | {"stream_id": stream.id, "model_version": version}
        for stream, part in zip(chosen, parts.values(), strict=True)
        for row in part.rows(stream.row.length, before.total)
    ]
    of_monitor, changes = _of_monitor(root, parts, batch), []
    if rows:
        root.connection.execute(_APPEND, rows)
        if before.silent_at and before.silent_at <= now():
            alerts.resolve(root, "silence")
        if before.total == 0 and ROOT not in parts:
            alerts.resolve(root, "risk_limit", "moved_to_segments")
        elif ROOT in parts and not before.in_use and before.detector:
            # Its limit has not been judged while it was out of use.
            root.update(refit_due_at=now())
    for stream, part, outcome in zip(chosen, parts.values(), outcomes.values(), strict=True):
        first = stream.row.length
        _note_version(stream, version, part)
        stream.row = stream.row._replace(length=first + len(part.errors))
        watching.apply(stream, outcome, first)
        if stream is root:
            of_monitor |= _of_stream(stream, outcome, version)
        else:
            changes.append((stream, _of_stream(stream, outcome, version)))
    store.update_all(changes)
    root.update(**of_monitor)
    # Apart, since the column has an index, which every push would otherwise rewrite.
    due = filter(_has_come_due, chosen)
    store.update_all([(stream, {"refit_due_at": stream.row.refit_not_before}) for stream in due])


def _of_monitor(root: Stream, parts: dict[str, Pushed], batch: ErrorBatch) -> dict[str, Any]:
    """The columns of the root stream that stand for the whole monitor."""
    row, size = root.row, len(batch.values or batch.actual or ())
    accepted, share = sum(len(part.errors) for part in parts.values()), row.null_share
    if size:
        weight = 1.0 if share is None else size / (size + min(row.total, _NULLS_REMEMBERED))
        share = (1 - weight) * (share or 0) + weight * (1 - accepted / size)
    is_negative = any(part.errors.min() < 0 for part in parts.values())
    return {
        "total": row.total + accepted,
        "null_share": share,
        "negative_at": row.total + accepted if is_negative else row.negative_at,
        "silent_at": silence.deadline(root.settings, now()) if accepted else row.silent_at,
    }


def _of_stream(stream: Stream, outcome: Outcome, version: str | None) -> dict[str, Any]:
    row = stream.row
    return {
        "length": row.length,
        "pushed_at": now(),
        "detector": bytes(outcome.detector) if outcome.detector else None,
        "model_version": version or row.model_version,
    }


def _has_come_due(stream: Stream) -> bool:
    row = stream.row
    is_behind = row.length - row.fitted_length >= stream.settings.refit_every
    return is_behind and row.detector is not None and row.refit_due_at is None


def _note_version(stream: Stream, version: str | None, part: Pushed) -> None:
    if version and stream.row.length and version != stream.row.model_version:
        when = dated(now() if part.times is None else moment(part.times[0]))
        earlier = f", in place of {own}" if (own := stream.row.model_version) else ""
        message = f"The errors from {when} UTC on are those of {version}{earlier}."
        history.note(stream, "model_version", message, stream.row.segment)
