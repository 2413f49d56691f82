"""Give a stream its baseline: one that a caller names, or its own values."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sqlalchemy as sa
from pydantic import TypeAdapter

from app.features.monitors import fits, store
from app.features.monitors.spec import SMALLEST_BASELINE, MonitorSettings
from app.features.monitors.store import Stream
from app.features.monitors.tables import baselines, streams
from app.infra.database import new_id, now
from app.risk.core import Floats
from app.risk.monitoring import Detector
from app.risk.tails import is_sorted

_FITTED: TypeAdapter[fits.Fitted] = TypeAdapter(fits.Fitted)


@dataclass(frozen=True)
class Baseline:
    detector: Detector
    fitted: fits.Fitted
    recent: Floats

    @classmethod
    def of(cls, values: Floats, settings: MonitorSettings, *, in_time_order: bool = True) -> Self:
        in_time_order = in_time_order and not is_sorted(values)
        ordered = values if in_time_order else np.random.default_rng(0).permutation(values)
        return cls(
            Detector.from_baseline(
                values, settings.false_alarm_period, in_time_order=in_time_order
            ),
            fits.fit(values, settings, in_time_order=in_time_order),
            ordered[-settings.window :],
        )


def new_stream(
    connection: sa.Connection, monitor_id: str, segment: str, settings: MonitorSettings
) -> Stream:
    """One that is warming up."""
    row: dict[str, Any] = {"id": new_id(), "monitor_id": monitor_id, "segment": segment}
    row |= {"warm_until": settings.warm_up, "refit_not_before": now()}
    zeros = dict.fromkeys(("total", "length", "start", "fitted_length"), 0)
    connection.execute(streams.insert(), row | zeros)
    stream = store.find(connection, monitor_id, segment)
    assert stream is not None
    return stream


def adopt(stream: Stream, baseline: Baseline, count: int) -> Stream:
    """Start afresh from a given baseline, when the monitor has had `count` values."""
    stream.update(start=stream.row.length, warm_until=stream.row.length)
    return _install(stream.reread(), baseline, count, is_given=True)


def restart(stream: Stream, start: int) -> None:
    """Drop the baseline. The values from `start` on will form the next, once there are enough."""
    fits.forget_tail(stream)
    stream.connection.execute(baselines.delete().where(baselines.c.stream_id == stream.id))
    warm_until = max(start + stream.settings.warm_up, stream.row.length)
    stream.update(detector=None, fit_id=None, refit_due_at=None, start=start, warm_until=warm_until)


def end_warm_up(stream: Stream, length: int) -> Stream:
    """Form the baseline of a stream that has `length` values, if it is due."""
    if stream.row.detector is not None or length < stream.row.warm_until:
        return stream
    stretch = stream.read(stream.row.start, stream.row.warm_until)
    errors = stretch.errors
    if len(errors) < SMALLEST_BASELINE:
        # Retention has deleted the others.
        stream.update(warm_until=length + stream.settings.warm_up)
        return stream
    count = int(stretch.positions[-1]) + 1
    return _install(stream, Baseline.of(errors, stream.settings), count, is_given=False)


def stored(stream: Stream) -> Baseline | None:
    return _load(stream, sa.true())


def given_to(stream: Stream) -> Baseline | None:
    return _load(stream, baselines.c.is_given)


def _load(stream: Stream, which: sa.ColumnElement[bool]) -> Baseline | None:
    query = baselines.select().where(baselines.c.stream_id == stream.id, which)
    if (row := stream.connection.execute(query).first()) is None:
        return None
    fitted = _FITTED.validate_json(row.fit)
    return Baseline(Detector(row.detector), fitted, np.frombuffer(row.recent))


def _install(stream: Stream, baseline: Baseline, count: int, *, is_given: bool) -> Stream:
    baseline.detector.set_period(stream.settings.false_alarm_period)
    stream.connection.execute(baselines.delete().where(baselines.c.stream_id == stream.id))
    stream.connection.execute(
        baselines.insert().values(
            stream_id=stream.id,
            is_given=is_given,
            detector=bytes(baseline.detector),
            fit=baseline.fitted.model_dump_json(),
            recent=baseline.recent.tobytes() if is_given else b"",
        )
    )
    stream.update(detector=bytes(baseline.detector))
    summary = fits.summarise(baseline.fitted, stream.settings, "baseline", count)
    fits.record(stream, baseline.fitted, summary, stream.row.warm_until)
    return stream.reread()
