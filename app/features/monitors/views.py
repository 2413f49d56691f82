"""What a monitor answers with."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app.features.monitors.spec import MonitorSettings
from app.risk.core import Estimate, Findings, Notice, Result, Stability
from app.risk.monitoring import LevelBacktest
from app.risk.tails import ReturnLevel, TailFit

AlertType = Literal["tail_drift", "extreme_error", "risk_limit"]
AlertStatus = Literal["firing", "acknowledged", "resolved"]
MonitorState = Literal["warming_up", "ok", "alerting"]


class PushReceipt(Result):
    accepted: int
    count: int = Field(description="The values pushed so far, over all segments.")
    extremes: list[int] = Field(description="The indices in this batch of extreme values.")


class StoredError(Result):
    position: int
    value: float
    timestamp: datetime = Field(description="As given, or else the time of arrival.")


class Alert(Result):
    id: str
    monitor: str
    segment: str | None
    type: AlertType
    status: AlertStatus
    message: str
    position: int = Field(description="Of the value that raised it, counted from 0.")
    since: int = Field(description="The position at which the trouble probably began.")
    since_time: datetime
    level: float = Field(description="What is being exceeded.")
    exceedances: int | None
    worst: float | None
    factor: float | None = Field(description="How many times as often as it should be.")
    created_at: datetime
    acknowledged_at: datetime | None
    resolved_at: datetime | None


class MonitorFit(Result):
    """The GPD at one point in a monitor's history."""

    id: str
    basis: Literal["baseline", "window"]
    count: int = Field(description="The monitor's count at the time.")
    created_at: datetime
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
        description="Above 1 if errors cluster in time; drift is then found that much later."
    )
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
    """`stream`, `fit` and `tail` are of the chosen segment, or of the values that had none."""

    stream: StreamStatus
    segments: list[StreamStatus]
    fit: MonitorFit | None
    tail: TailFit | None
