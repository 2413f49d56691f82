"""A detector's evidence of drift gets a field of its own, and may rise above the threshold.

What else a detector lacks, it learns from the stored values with its next push.
"""

import json
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

# An open drift's evidence was held at the threshold, and one that stood so low would soon clear.
_THRESHOLD, _OPEN_DRIFT = 0.7, 100


def upgrade() -> None:
    connection = op.get_bind()
    for name in ("monitor_streams", "monitor_baselines"):
        table = sa.table(name, sa.column("id"), sa.column("detector", sa.LargeBinary))
        for id, stored in connection.execute(table.select()).all():
            if stored:
                update = table.update().where(table.c.id == id)
                connection.execute(update.values(detector=_converted(stored)))


def _dtype(fields: Any) -> Any:
    if isinstance(fields, str):
        return fields
    return np.dtype([(name, _dtype(kind), *map(tuple, shape)) for name, kind, *shape in fields])


def _converted(stored: bytes) -> bytes:
    first_line, _, content = stored.partition(b"\n")
    fields = [*json.loads(first_line)["fields"], ["strength", "<f8"]]
    state = np.frombuffer(bytearray(content + bytes(8)), _dtype(fields))
    if state["drift_at"][0] >= 0:
        state["evidence"] *= _OPEN_DRIFT
        state["aged_evidence"] *= _OPEN_DRIFT
    state["strength"] = state["evidence"].mean() / state["period"] / _THRESHOLD
    return json.dumps({"format": "detector", "fields": fields}).encode() + b"\n" + state.tobytes()
