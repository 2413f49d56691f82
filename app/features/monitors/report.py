"""One monitor's page: its state, errors against its limits, its fits over time, and its alerts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import sqlalchemy as sa

from app.features.monitors import fits, status, store
from app.features.monitors.alerts import of_monitor, select
from app.features.monitors.overview import alert_table, dashboard_link, words
from app.features.monitors.store import StoredValues, Stream
from app.features.monitors.tables import alerts
from app.features.monitors.views import Alert, Monitor, MonitorFit
from app.infra.database import now
from app.infra.paging import Paging
from app.reports import style
from app.reports.document import Axes, Blocks, Plot, Report, Section, Table
from app.risk.core import STABLE_BELOW, UNSTABLE_ABOVE, Estimate, Floats, percent, show

_VALUES_SHOWN = 30_000
_FITS_SHOWN = 200
_ALERTS_SHOWN = 25
_GROUPS = 600
# Matplotlib cannot lay out an axis that reaches much further.
_DRAWABLE = 1e150

_ADVICE = {
    "tail_drift": "Find what changed in the model or its inputs when the drift began. If the new "
    "errors are acceptable, re-baseline; otherwise the alert resolves once they are normal again.",
    "extreme_error": "Look at the cases behind the extreme errors: they may be bad data, or inputs "
    "that the model has not met.",
    "risk_limit": "Errors beyond the tolerance are too likely. Improve the model, restrict where "
    "it is used, or widen the margin that the tolerance stands for.",
}


def report(stream: Stream) -> Report:
    monitor, name, segment = status.describe(stream), stream.row.monitor, stream.row.segment
    recent = stream.read(stream.row.length - _VALUES_SHOWN, stream.row.length)
    history = fits.history(stream, Paging(_FITS_SHOWN))[0][::-1]
    own = of_monitor(stream).where(alerts.c.stream_id == stream.id if segment else sa.true())
    open_first = (alerts.c.resolved_at.is_not(None), alerts.c.id.desc())
    raised = select(stream.connection, own.order_by(*open_first).limit(_ALERTS_SHOWN))
    open_alerts = [alert for alert in raised if alert.resolved_at is None]
    sections = [
        _errors(monitor, recent, [alert for alert in raised if alert.stream_id == stream.id]),
        Section("The tail over time", [*_history(monitor, history)]),
        Section("Segments", [] if segment or not monitor.segments else [_segments(monitor)]),
        Section("Alerts", [alert_table(raised) if raised else "None so far."]),
    ]
    return Report(
        title=f"{name} / {segment}" if segment else name,
        subtitle=f"A monitor of {monitor.count:,} errors, as of {now():%Y-%m-%d %H:%M} UTC",
        answer=[*_answer(monitor, open_alerts)],
        evidence=[section for section in sections if section.blocks],
        advice=[_ADVICE[kind] for kind in sorted({alert.type for alert in open_alerts})],
        warnings=monitor.warnings,
    )


def _answer(monitor: Monitor, open_alerts: Sequence[Alert]) -> Iterator[str]:
    if open_alerts:
        kinds = ", ".join(sorted({words(alert.type).lower() for alert in open_alerts}))
        yield f"Needs attention: {kinds}."
        for alert in open_alerts[:3]:
            yield f"In {alert.segment}: {alert.message}" if alert.segment else alert.message
    elif monitor.state == "warming_up":
        yield f"Warming up: the first {monitor.settings.warm_up:,} errors will form the baseline."
    else:
        yield "No sign that the tail has become worse."
    if monitor.fit and monitor.fit.return_levels:
        middle = monitor.fit.return_levels[len(monitor.fit.return_levels) // 2]
        yield (
            f"By the latest fit, one error in {show(middle.period)} exceeds {show(middle.level)}, "
            f"with the interval at {percent(monitor.settings.confidence)} confidence."
        )


def _errors(monitor: Monitor, recent: StoredValues, raised: Sequence[Alert]) -> Section:
    if not recent.rows:
        return Section("Recent errors", [] if monitor.segments else ["None are stored."])
    errors, times = recent.errors, recent.times
    span = " to ".join(f"{store.moment(t):%Y-%m-%d %H:%M}" for t in (times.min(), times.max()))
    caption = (
        f"The last {len(errors):,} errors, from {span} UTC. "
        f"Where there are more than {_GROUPS}, a point is the largest of its neighbours."
    )
    draw = partial(_draw_errors, monitor, recent, raised)
    plot = Plot("errors", "Errors against the current limits", draw, caption, wide=True)
    return Section("Recent errors", [plot])


def _draw_errors(
    monitor: Monitor, recent: StoredValues, raised: Sequence[Alert], axes: Axes
) -> None:
    errors, positions = _drawable(recent.errors), recent.positions
    groups = np.array_split(np.arange(len(errors)), min(len(errors), _GROUPS))
    peaks = np.array([group[errors[group].argmax()] for group in groups])
    axes.plot(positions[peaks], errors[peaks], ".", color=style.BLUE)
    level, limit = monitor.stream.extreme_level, monitor.settings.limit
    if level is not None:
        extreme = peaks[errors[peaks] > level]
        axes.plot(positions[extreme], errors[extreme], "o", color=style.RED)
        _limit_line(axes, level, "Extreme above", style.RED)
    if limit:
        _limit_line(axes, limit.tolerance, "Tolerance", style.ORANGE)
    for fitted in monitor.fit.return_levels[:1] if monitor.fit else ():
        _limit_line(axes, fitted.level.estimate, f"1 in {show(fitted.period)}:", style.GREEN)
    label = "Drift, from onset to alert"
    for alert in raised:
        if alert.type == "tail_drift" and alert.position >= positions[0]:
            onset = max(alert.since, positions[0])
            axes.axvspan(onset, alert.position, color=style.RED, alpha=0.2, label=label)
            label = ""
    low, high = errors[peaks].min(), axes.dataLim.y1
    if low > 0 and high / 30 > np.median(errors[peaks]):
        axes.set_yscale("log")
    _finish(axes, "Position", "Error")


def _limit_line(axes: Axes, level: float, label: str, colour: str) -> None:
    height = float(_drawable([level])[0])
    axes.axhline(height, color=colour, linestyle="--", lw=1.1, label=f"{label} {show(level)}")


def _history(monitor: Monitor, history: Sequence[MonitorFit]) -> Blocks:
    if len(fitted := [fit for fit in history if fit.problem is None]) > 1:
        band = f"Bands are {percent(monitor.settings.confidence)} intervals."
        levels = partial(_draw_levels, monitor.settings.return_periods[:3], fitted)
        yield Plot("levels", "Return levels", levels, band, wide=True)
        yield Plot("shape", "Shape", partial(_draw_shape, fitted), "Above 0 the tail is heavy.")
        caption = "The window against the baseline. It misses changes of the tail alone."
        yield Plot("psi", "Population stability index", partial(_draw_psi, history), caption)
    if monitor.fit and monitor.fit.return_levels:
        expected: dict[float, float] = defaultdict(float)
        observed: dict[float, int] = defaultdict(int)
        for fit in history:
            for period, test in {test.period: test for test in fit.backtest}.items():
                expected[period] += test.expected
                observed[period] += test.observed
        yield Table(
            ["Once in", "Current level", "Exceedances predicted", "Observed"],
            [
                (r.period, r.level, expected.get(r.period), observed.get(r.period))
                for r in monitor.fit.return_levels
            ],
            "Return levels, and how each fit held up against the errors that followed it",
        )


def _draw_levels(periods: Sequence[float], history: Sequence[MonitorFit], axes: Axes) -> None:
    for period, colour in zip(periods, style.SERIES, strict=False):
        points = [
            (f.count, r.level) for f in history for r in f.return_levels if r.period == period
        ]
        _band(axes, points, colour, f"1 in {show(period)}")
    if axes.dataLim.y0 > 0 and axes.dataLim.y1 / 10 > axes.dataLim.y0:
        axes.set_yscale("log")
    _finish(axes, "Errors pushed", "Level")


def _draw_shape(history: Sequence[MonitorFit], axes: Axes) -> None:
    _band(axes, [(fit.count, fit.shape) for fit in history if fit.shape], style.BLUE)
    axes.axhline(0, color=style.MUTED, lw=0.8)
    _finish(axes, "Errors pushed", "Shape")


def _draw_psi(history: Sequence[MonitorFit], axes: Axes) -> None:
    indices = {fit.count: fit.stability.psi for fit in history if fit.stability}
    axes.plot(list(indices), list(indices.values()), ".-", color=style.BLUE)
    _limit_line(axes, STABLE_BELOW, "Shifted above", style.ORANGE)
    _limit_line(axes, UNSTABLE_ABOVE, "Unstable above", style.RED)
    axes.set_ylim(0, 1.25 * axes.dataLim.y1)
    _finish(axes, "Errors pushed", "PSI")


def _band(axes: Axes, points: Sequence[tuple[int, Estimate]], colour: str, label: str = "") -> None:
    counts = [count for count, _ in points]
    values = _drawable([e.ends for _, e in points]).reshape(-1, 3)
    axes.plot(counts, values[:, 0], ".-", color=colour, label=label)
    style.band(axes, counts, values[:, 1], values[:, 2], colour=colour)


def _finish(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_major_formatter(lambda value, _position: show(value))
    axes.locator_params("x", nbins=5, integer=True)
    if axes.get_legend_handles_labels()[0]:
        axes.set_ymargin(0.18)
        axes.autoscale_view(scalex=False)
        axes.legend(loc="upper left", ncols=4, borderaxespad=0)


def _drawable(values: object) -> Floats:
    clipped: Floats = np.clip(np.array(values, float), -_DRAWABLE, _DRAWABLE)
    return clipped


def _segments(monitor: Monitor) -> Table:
    return Table(
        ["Segment", "State", "Open alerts", "Values", "Extreme above"],
        [
            (
                dashboard_link(stream.segment or "", monitor.name, stream.segment),
                words(stream.state),
                ", ".join(map(words, stream.open_alerts)) or None,
                stream.count,
                stream.extreme_level,
            )
            for stream in sorted(monitor.segments, key=lambda stream: not stream.open_alerts)
        ],
    )
