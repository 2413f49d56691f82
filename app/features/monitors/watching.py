"""What new values do to a stream: worked out by reading alone, and then applied under the lock."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.features.monitors import alerts, baselines, causes, fits, limits
from app.features.monitors.baselines import Baseline
from app.features.monitors.spec import SMALLEST_BASELINE
from app.features.monitors.store import Stream
from app.infra import allowance
from app.risk.core import Floats
from app.risk.monitoring import (
    FEWEST_RECENT,
    GROSS_CHANCE,
    Detector,
    Drift,
    Ended,
    Event,
    Extremes,
    early_level,
    glitch_level,
)

# In a warm-up, a value is gross by comparison with so many before it.
_COMPARED = 1000
# A push that ends many warm-ups at once is heavy work.
_FIT_BYTES = 2**20
_RELEARNT = 200_000


@dataclass(frozen=True)
class Outcome:
    premise: tuple[Any, ...]
    events: list[Event]
    detector: Detector | None = None
    was_drifting: bool = False
    baseline: Baseline | None = None
    """The one that ends the warm-up."""


def premise(stream: Stream) -> tuple[Any, ...]:
    """An outcome holds for as long as this is the same."""
    row = stream.row
    return row.length, row.start, row.warm_until, row.detector, row.settings


def detector_of(stream: Stream, stored: bytes) -> Detector:
    """Ready for the stream's next values."""
    detector = Detector(stored)
    if detector.needs_history:
        _relearn(stream, detector)
    detector.set_period(stream.settings.false_alarm_period)
    return detector


def foresee(stream: Stream, errors: Floats, times: Floats | None = None) -> Outcome:
    row, events, baseline = stream.row, list[Event](), None
    n_warming = max(row.warm_until - row.length, 0)
    if (stored := row.detector) is None:
        events += _gross(stream, errors[:n_warming])
        if len(errors) < n_warming or not (baseline := _formed(stream, errors[:n_warming], times)):
            return Outcome(premise(stream), events)
        stored = baseline.detector
    detector = detector_of(stream, stored)
    if baseline and (events or alerts.find_open(stream, "extreme_error")):
        detector.continue_episode(row.warm_until - 1)
    was_drifting = detector.is_drifting
    events += detector.scan(errors[n_warming:], row.length + n_warming)
    return Outcome(premise(stream), events, detector, was_drifting, baseline)


def apply(stream: Stream, outcome: Outcome, first: int) -> None:
    """The stream's values from `first` on are the new ones, and are stored by now."""
    detector, length = outcome.detector, stream.row.length
    if outcome.baseline:
        baselines.end_warm_up(stream, outcome.baseline)
    elif detector is None and length >= stream.row.warm_until:
        # Retention has deleted too many of the warm-up's values.
        stream.update(warm_until=length + stream.settings.warm_up)
    ends = (
        e.position + 1 for e in outcome.events if isinstance(e, Ended) and e.what == "tail_drift"
    )
    # A drift that ends in this push keeps the figures that it had.
    if detector and outcome.was_drifting and next(ends, None) is None:
        causes.follow_drift(stream, detector, first, length)
    for event in outcome.events:
        match event:
            case Drift() if detector:
                causes.begin_drift(stream, event, detector, next(ends, length))
            case Extremes():
                causes.report_extremes(stream, event)
            case Ended(kind):
                alerts.resolve(stream, kind)
    if detector and stream.settings.limit and _limit_is_due(stream, outcome, detector, first):
        limits.judge(stream, fits.current_summary(stream), detector)


def _limit_is_due(stream: Stream, outcome: Outcome, detector: Detector, first: int) -> bool:
    """While errors are changing or the limit is broken, it cannot wait for the next refit."""
    if detector.is_drifting != outcome.was_drifting:
        return True
    has_enough = stream.row.length // FEWEST_RECENT > first // FEWEST_RECENT
    return has_enough and bool(detector.is_drifting or alerts.find_open(stream, "risk_limit"))


def _relearn(stream: Stream, detector: Detector) -> None:
    """From the baseline's last values, and the stream's own up to an open drift."""
    row, drift = stream.row, alerts.find_open(stream, "tail_drift")
    stop = drift.since_in_stream if drift else row.length
    allowance.need(allowance.PER_COLUMN_BYTE * 8 * min(stop, _RELEARNT) + _FIT_BYTES)
    own = stream.read(max(row.start, stop - _RELEARNT), stop)
    normal = np.concatenate([baselines.recent(stream), own.errors])[-_RELEARNT:]
    detector.relearn(normal, own.times if own.has_times else None)


def _gross(stream: Stream, errors: Floats) -> list[Extremes]:
    """Errors that are extreme by the warm-up's own values."""
    if not len(errors):
        return []
    row = stream.row
    earlier = stream.read(max(row.length - _COMPARED, row.start), row.length).errors
    values = np.concatenate([earlier, errors])
    fitted = early_level(values, len(earlier), stream.settings.false_alarm_period)
    level = min(glitch_level(values, GROSS_CHANCE), fitted)
    # One of the very first values shows only once there are others to compare it with.
    was_hidden = (earlier > level).any() and glitch_level(earlier, GROSS_CHANCE) == np.inf
    is_news = was_hidden and not alerts.find_open(stream, "extreme_error")
    judged = values if is_news else errors
    positions = row.length + len(errors) - len(judged) + np.flatnonzero(judged > level)
    return [Extremes(positions, level)] if len(positions) else []


def _formed(stream: Stream, errors: Floats, times: Floats | None) -> Baseline | None:
    earlier = stream.read(stream.row.start, stream.row.length)
    values = np.concatenate([earlier.errors, errors])
    if len(values) < SMALLEST_BASELINE:
        return None
    allowance.need(max(_FIT_BYTES, allowance.PER_COLUMN_BYTE * values.nbytes))
    known = np.concatenate([earlier.times, [] if times is None else times[: len(errors)]])
    is_dated = earlier.has_times and len(known) == len(values)
    return Baseline.of(values, stream.settings, known if is_dated else None)
