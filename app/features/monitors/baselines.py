"""Give streams their baseline: one that a caller names, or their own first values.

Making one takes a while and needs no lock; installing it is quick.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import sqlalchemy as sa

from app.features.monitors import fits, limits, store
from app.features.monitors.spec import MonitorSettings
from app.features.monitors.store import Stream
from app.features.monitors.tables import baselines, monitors, streams
from app.features.monitors.values import moment
from app.features.monitors.views import MonitorFit
from app.infra.database import new_id, now
from app.risk.core import Floats
from app.risk.monitoring import Detector
from app.risk.tails import is_sorted

# So many streams are up to date when a request is answered. The workers do the others.
AT_ONCE = 10


@dataclass(frozen=True)
class Baseline:
    id: str
    detector: bytes
    fitted: fits.Fitted
    summary: MonitorFit
    recent: Floats

    @classmethod
    def of(
        cls,
        values: Floats,
        settings: MonitorSettings,
        times: Floats | None = None,
        *,
        in_time_order: bool = True,
    ) -> Self:
        in_time_order = in_time_order and not is_sorted(values)
        ordered = values if in_time_order else np.random.default_rng(0).permutation(values)
        period = settings.false_alarm_period
        detector = Detector.from_baseline(values, period, in_time_order=in_time_order, times=times)
        fitted = fits.fit(values, settings, in_time_order=in_time_order)
        summary = fits.summarise(fitted, values, settings, "baseline")
        return cls(new_id(), bytes(detector), fitted, summary, ordered[-settings.window :])


def load(stream: Stream, baseline_id: str | None) -> Baseline | None:
    """As the monitor's settings now have it."""
    if (
        row := stream.connection.execute(baselines.select().filter_by(id=baseline_id)).first()
    ) is None:
        return None
    fitted, recent = fits.FITTED.validate_json(row.fit), np.frombuffer(row.recent)
    summary = fits.summarise(fitted, recent, stream.settings, "baseline")
    return Baseline(row.id, row.detector, fitted, summary, recent)


def recent(stream: Stream) -> Floats:
    """The last values of the baseline, if it was given."""
    own = stream.row.baseline_id or stream.row.given_id
    found = stream.connection.scalar(sa.select(baselines.c.recent).filter_by(id=own))
    return np.frombuffer(found or b"")


def give(owner: Stream, chosen: Sequence[Stream], baseline: Baseline, count: int) -> None:
    """Store a baseline that a caller gave to a segment, or through its root to a whole monitor."""
    _store(owner, baseline, baseline.recent)
    if not owner.row.segment:
        own = monitors.update().filter_by(id=owner.row.monitor_id)
        owner.connection.execute(own.values(baseline_id=baseline.id))
    adopt(chosen, baseline, count)
    forget_unused(owner)


def adopt(chosen: Sequence[Stream], baseline: Baseline, count: int) -> None:
    """Start afresh from a stored baseline, when the monitor has had `count` values."""
    shared = {"detector": baseline.detector, "baseline_id": baseline.id}
    lengths = [stream.row.length for stream in chosen]
    store.update_all(
        [(own, shared | dict.fromkeys(("start", "warm_until"), own.row.length)) for own in chosen]
    )
    fits.make_current(chosen, baseline.summary.model_copy(update={"count": count}), None, lengths)
    if limits.is_broken(chosen[0].settings, baseline.summary):
        in_use = [stream for stream in chosen if stream.row.in_use]
        for stream in in_use[:AT_ONCE]:
            limits.judge(stream, baseline.summary)
        store.update_all([(stream, {"refit_due_at": now()}) for stream in in_use[AT_ONCE:]])


def restart(starts: Sequence[tuple[Stream, int]]) -> None:
    """The values from each start on form the next baseline: at once, but for a first warm-up."""
    fits.forget_tails([stream for stream, _ in starts])
    dropped = dict.fromkeys(("detector", "baseline_id", "fit_id", "refit_due_at"))
    changes = []
    for stream, start in starts:
        wait = stream.settings.warm_up if stream.row.detector is None else 0
        warm_until = max(start + wait, stream.row.length)
        changes.append((stream, dropped | {"start": start, "warm_until": warm_until}))
    store.update_all(changes)


def end_warm_up(stream: Stream, baseline: Baseline) -> None:
    """Install the one that the stream's own values have formed, which stay in its window."""
    _store(stream, baseline, np.empty(0))
    stream.update(detector=baseline.detector, baseline_id=baseline.id)
    last = stream.read(stream.row.warm_until - 1, stream.row.warm_until)
    summary = baseline.summary
    if len(last.errors):
        when = {"count": int(last.positions[0]) + 1, "timestamp": moment(last.times[0])}
        summary = summary.model_copy(update=when)
    fits.make_current([stream], summary, None, [stream.row.warm_until])
    limits.judge(stream, summary)


def forget_unused(root: Stream) -> None:
    monitor_id = root.row.monitor_id
    used = sa.union(
        sa.select(streams.c.baseline_id).filter_by(monitor_id=monitor_id),
        sa.select(monitors.c.baseline_id).filter_by(id=monitor_id),
    )
    ids = [*filter(None, root.connection.scalars(used))]
    own = baselines.delete().filter_by(monitor_id=monitor_id)
    root.connection.execute(own.where(baselines.c.id.not_in(ids)))


def _store(owner: Stream, baseline: Baseline, recent: Floats) -> None:
    row = {"id": baseline.id, "monitor_id": owner.row.monitor_id, "detector": baseline.detector}
    content = {"fit": baseline.fitted.model_dump_json(), "recent": recent.tobytes()}
    owner.connection.execute(baselines.insert(), row | content)
    fits.record_parameters(owner, baseline.fitted)
