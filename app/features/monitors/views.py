"""What a monitor answers with."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app.features.monitors.spec import MonitorSettings
from app.risk.core import Estimate, Findings, Notice, Result, Stability
from app.risk.monitoring import LevelBacktest
from app.risk.tails import ReturnLevel, TailFit

AlertType = Literal["tail_drift", "extreme_error", "risk_limit", "silence"]
AlertStatus = Literal["firing", "acknowledged", "resolved"]
Resolution = Literal["recovered", "rebaselined", "settings_changed", "moved_to_segments"]
EventType = Literal[
    "alert.firing",
    "alert.escalated",
    "alert.acknowledged",
    "alert.resolved",
    "baseline",
    "model_version",
]
MonitorState = Literal["warming_up", "ok", "alerting"]


class PushReceipt(Result):
    accepted: int
    count: int = Field(description="The values pushed so far, over all segments.")
    extremes: list[int] = Field(description="The indices in this batch of extreme values.")


class WorstValue(Result):
    id: str | int | None
    position: int
    value: float
    timestamp: datetime = Field(description="As given, or else the time of arrival.")


class StoredError(WorstValue):
    segment: str | None
    model_version: str | None


class Alert(Result):
    """While it is open, its message and its figures follow the latest values."""

    id: str
    monitor: str
    segment: str | None
    type: AlertType
    status: AlertStatus
    severity: float = Field(
        description="How many times too large: recent errors against the baseline's, the worst "
        "against the extreme level, the chance against the limit, or a silence against its setting."
    )
    message: str
    link: str = Field(description="Its page: a path, unless `TAILGAUGE_PUBLIC_URL` is set.")
    position: int = Field(description="Of the value that raised it, counted from 0.")
    since: int = Field(description="The position at which the trouble probably began.")
    since_time: datetime
    until: int = Field(description="The last position that it covers so far.")
    until_time: datetime
    level: float = Field(description="What is being exceeded.")
    exceedances: int | None
    worst: float | None
    worst_values: list[WorstValue]
    factor: float | None = Field(description="How many times as often as it should be.")
    created_at: datetime
    escalated_at: datetime | None
    acknowledged_at: datetime | None
    resolved_at: datetime | None
    resolution: Resolution | None


class MonitorEvent(Result):
    id: str
    type: EventType
    segment: str | None
    alert_id: str | None
    message: str
    created_at: datetime


class MonitorFit(Result):
    """The GPD at one point in a monitor's history."""

    id: str
    basis: Literal["baseline", "window"]
    count: int = Field(description="The monitor's count at the time.")
    created_at: datetime
    timestamp: datetime | None = Field(None, description="That of its last value.")
    confidence: float | None = Field(None, description="Of its intervals.")
    problem: Notice | None = Field(None, description="Why there is no fit.")
    n: int | None = None
    threshold: float | None = None
    exceedance_rate: float | None = None
    shape: Estimate | None = None
    scale: Estimate | None = None
    return_levels: list[ReturnLevel] = Field([])
    limit_probability: Estimate | None = Field(None, description="Of exceeding the tolerance.")
    stability: Stability | None = Field(None, description="The window against the baseline.")
    backtest: list[LevelBacktest] = Field(
        [], description="The previous fit's return levels against the values since."
    )


class StreamStatus(Result):
    segment: str | None
    count: int
    state: MonitorState
    open_alerts: list[AlertType]
    extreme_level: float | None = Field(description="A value above it is extreme.")
    drift_evidence: float | None = Field(description="An alert fires at 1.")
    values_per_independent_value: float | None = Field(
        description="Above 1 if errors cluster in time."
    )
    spell: int | None = Field(description="If they do, so many successive ones are judged as one.")
    model_version: str | None
    last_push_at: datetime | None


class MonitorSummary(Result):
    name: str
    count: int
    state: MonitorState
    open_alerts: int
    settings: MonitorSettings
    created_at: datetime
    links: dict[str, str]


class Monitor(MonitorSummary, Findings):
    """`stream`, `fit` and `tail` are of the chosen segment, or of the values that had none.

    If every value had a segment, the monitor itself has no `fit` or `tail`.
    """

    stream: StreamStatus
    segments: list[StreamStatus]
    fit: MonitorFit | None
    tail: TailFit | None
