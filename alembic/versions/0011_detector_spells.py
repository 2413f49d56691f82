"""Version 2 of the detector learns from the stored values how a stream varies over time.

That takes the detector's own code, so this writes whichever version is current. A later
migration must leave alone a detector that has its version already.
"""

import json
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_CARRIED_OVER = (
    "count", "drift_at", "pending", "evidence", "aged_evidence", "reference", "level", "relevel_at",
    "extreme_at",
)  # fmt: skip
_MOST_LEARNT = 200_000
_QUANTILES = 2000
# Version 1 held an open drift's evidence at the threshold. Version 2 lets it rise above that, and
# would soon clear one that stood so low.
_THRESHOLD, _OPEN_DRIFT = 0.7, 100


def upgrade() -> None:
    connection, schema = op.get_bind(), sa.MetaData()
    streams, baselines, batches = (
        sa.Table(f"monitor_{name}", schema, autoload_with=connection)
        for name in ("streams", "baselines", "batches")
    )
    for id in connection.scalars(sa.select(baselines.c.id)).all():
        baseline = connection.execute(baselines.select().filter_by(id=id)).one()
        recent = np.frombuffer(baseline.recent)
        converted = _converted(baseline.detector, recent, None)
        connection.execute(baselines.update().filter_by(id=id).values(detector=converted))
        for stream in connection.execute(streams.select().filter_by(baseline_id=id)).all():
            drift_at = int(_parsed(stream.detector)[1]["drift_at"][0])
            stop = drift_at if drift_at >= 0 else stream.length
            start, own = max(stream.start, stop - _MOST_LEARNT), batches.c
            query = sa.select(own.errors, own.times).filter_by(stream_id=stream.id)
            query = query.where(own.start >= start, own.stop <= stop).order_by(own.stop)
            rows = connection.execute(query).all()
            errors = np.frombuffer(b"".join(row.errors for row in rows))
            times = np.frombuffer(b"".join(row.times or b"" for row in rows))
            converted = _converted(stream.detector, np.concatenate([recent, errors]), times)
            connection.execute(streams.update().filter_by(id=stream.id).values(detector=converted))


def _parsed(stored: bytes) -> tuple[bytes, Any]:
    first_line, _, state = stored.partition(b"\n")
    return first_line, np.frombuffer(bytearray(state), _dtype(json.loads(first_line)["fields"]))


def _dtype(fields: Any) -> Any:
    if isinstance(fields, str):
        return fields
    return np.dtype([(name, _dtype(kind), *map(tuple, shape)) for name, kind, *shape in fields])


def _converted(stored: bytes, normal: Any, times: Any) -> bytes:
    from app.risk.monitoring import Detector
    from app.risk.monitoring.reference import level_at

    old = _parsed(stored)[1][0]
    ranks = (np.arange(_QUANTILES) + 0.5) / _QUANTILES * old["reference"]["n"] + 0.5
    quantiles, period = level_at(old["reference"], ranks), float(old["period"])
    fresh = Detector.from_baseline(
        quantiles, period, in_time_order=False, times=times, grid=tuple(old["grid"])
    )
    first_line, state = _parsed(bytes(fresh))
    for name in _CARRIED_OVER:
        state[name] = old[name]
    if old["drift_at"] >= 0:
        state["evidence"] *= _OPEN_DRIFT
        state["aged_evidence"] *= _OPEN_DRIFT
    state["strength"] = state["evidence"].mean() / period / _THRESHOLD
    detector = Detector(first_line + b"\n" + state.tobytes())
    detector.learn(normal)
    return bytes(detector)
