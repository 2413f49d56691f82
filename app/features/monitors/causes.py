"""What an alert says: how bad a drift, extreme errors or a broken limit are as things stand."""

import math
import sys
from collections.abc import Sequence
from typing import Any

from app.features.monitors import alerts
from app.features.monitors.alerts import AlertRow
from app.features.monitors.store import Stream
from app.features.monitors.values import StoredValues, dated
from app.features.monitors.views import MonitorFit, WorstValue
from app.risk.core import counted, rough, shortened, show
from app.risk.monitoring import FEWEST_RECENT, Detector, Drift, Extremes, clearest_excess, mean

_WORST_KEPT = 10
_LONGEST_LOOK_BACK = 100_000
# Rare outliers show in so many values, where the latest few hundred may hold none.
_LONG_VIEW = 5000
# A drift's figures are renewed so many times while its recent values are replaced.
_RENEWALS = 25
# An announced severity fades over so many windows.
_MEMORY = 10
# A fit that hovers at the limit would otherwise raise an alert every other refit.
_CLEAR_OF_LIMIT = 0.5


def begin_drift(stream: Stream, drift: Drift, detector: Detector, stop: int) -> None:
    """`stop` is where the drift ended, or else the push."""
    since = max(drift.since, drift.position - _LONGEST_LOOK_BACK, stream.row.start)
    values = stream.read(since, stop, with_ids=True)
    start, worst = alerts.onset(values, stop), values.worst(_WORST_KEPT)
    facts = _drift(
        stream, detector, start, stop, worst, max(drift.position + 1 - since, _LONG_VIEW)
    )
    position = int(values.positions[drift.position - stop])
    alerts.fire(stream, "tail_drift", position=position, **start, **facts)


def follow_drift(stream: Stream, detector: Detector, first: int, stop: int) -> None:
    """Take the values between these positions into the open alert."""
    if (alert := alerts.find_open(stream, "tail_drift")) is None:
        return
    values = stream.read(first, stop, with_ids=True)
    worst, step = _worst(alert, values), detector.recent // _RENEWALS
    if (renewals := stop // step - first // step) or worst != alert.worst_values:
        facts = _drift(stream, detector, dict(alert), stop, worst, _LONG_VIEW)
        alerts.revise(stream, alert, renewals / _RENEWALS / _MEMORY, **facts)


def _drift(
    stream: Stream,
    detector: Detector,
    start: dict[str, Any],
    stop: int,
    worst: list[WorstValue],
    long_view: int,
) -> dict[str, Any]:
    age = stop - start["since_in_stream"]
    n_recent = min(max(age, FEWEST_RECENT), detector.recent)
    values = stream.read(stop - max(n_recent, min(age, long_view)), stop)
    recent, since = values.errors[-n_recent:], values.errors[-age:]
    excesses = (clearest_excess(detector.reference, own) for own in (since, since[-n_recent:]))
    level, observed, expected, n, _ = max(excesses, key=lambda excess: excess.deviance)
    return {
        "severity": detector.severity(recent),
        "message": f"Errors have been worse since about {dated(start['since_time'])} UTC. The last "
        f"{len(recent):,} averaged {show(mean(recent))}, against {show(detector.usual)} in the "
        f"baseline. Of the last {n:,}, {observed:,} were above {show(level)}, where "
        f"{show(rough(expected))} would be normal. The worst was {_named(worst[0])}.",
        "level": level,
        "exceedances": observed,
        "factor": observed / expected,
        **_listed(worst),
        **alerts.reach(values),
    }


def report_extremes(stream: Stream, extremes: Extremes) -> None:
    first, stop = int(extremes.positions[0]), int(extremes.positions[-1]) + 1
    values = stream.read(first, stop, with_ids=True)
    alert, count = alerts.find_open(stream, "extreme_error"), len(extremes.positions)
    start = dict(alert) if alert else alerts.onset(values, stop)
    level = min(alert.level, extremes.level) if alert else extremes.level
    worst = _worst(alert, values, extremes.level)
    count += (alert and alert.exceedances) or 0
    what = (
        f"An error of {_named(worst[0])} was"
        if count == 1
        else f"Since {dated(start['since_time'])} UTC, {count:,} errors, the worst of them "
        f"{_named(worst[0])}, were"
    )
    period, largest = show(stream.settings.false_alarm_period), worst[0].value
    severity = largest / level if level > 0 else 1 + (largest - level) / (-level or 1)
    facts = {
        "severity": min(severity, sys.float_info.max),
        "message": f"{what} above {show(level)}, which fewer than one in {period} should be.",
        "level": level,
        "exceedances": count,
        **_listed(worst),
        **alerts.reach(values),
    }
    if alert:
        alerts.revise(stream, alert, **facts)
    else:
        alerts.fire(stream, "extreme_error", position=start["since"], **start, **facts)


def judge_limit(stream: Stream, fit: MonitorFit, n_new: int = 0) -> None:
    """Compare the limit with the chance of exceeding its tolerance, after so many new values."""
    limit, chance, row = stream.settings.limit, fit.limit_probability, stream.row
    if limit is None or chance is None or not row.in_use:
        return
    factor, alert = chance.estimate * limit.period, alerts.find_open(stream, "risk_limit")
    if alert and (factor < _CLEAR_OF_LIMIT or (chance.upper or 1) * limit.period < 1):
        alerts.resolve(stream, "risk_limit")
        return
    if not alert and factor <= 1:
        return
    window = min(stream.settings.window, _LONGEST_LOOK_BACK, row.length - row.start)
    values = stream.read(row.length - window, row.length, with_ids=True)
    basis = f"the errors up to {dated(fit.timestamp)} UTC" if fit.timestamp else "the baseline"
    facts = {
        "severity": factor,
        "message": f"Judged by {basis}, an error exceeds {show(limit.tolerance)} with probability "
        f"{show(chance)}. That is {counted(rough(factor, 3), 'time')} as often as the limit of "
        f"once in {show(limit.period)}.",
        "level": limit.tolerance,
        "factor": factor,
        **_listed(values.worst(_WORST_KEPT, limit.tolerance)),
        **alerts.reach(values),
    }
    if alert:
        alerts.revise(stream, alert, n_new / stream.settings.window / _MEMORY, **facts)
        return
    if len(values.errors):
        facts |= alerts.onset(values, row.length) | {"position": facts["until"]}
    alerts.fire(stream, "risk_limit", **facts)


def _worst(
    alert: AlertRow | None, values: StoredValues, above: float = -math.inf
) -> list[WorstValue]:
    both = [*(alert.worst_values if alert else ()), *values.worst(_WORST_KEPT, above)]
    return sorted(both, key=lambda own: -own.value)[:_WORST_KEPT]


def _listed(worst: Sequence[WorstValue]) -> dict[str, Any]:
    return {
        "worst": worst[0].value if worst else None,
        "worst_values": [own.model_dump(mode="json") for own in worst],
    }


def _named(own: WorstValue) -> str:
    which = f"position {own.position:,}" if own.id is None else f"id {shortened(str(own.id), 80)}"
    return f"{show(own.value)} ({which}, at {dated(own.timestamp)})"
