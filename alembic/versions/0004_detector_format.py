"""A stored detector begins with a line that names its format, its version and its fields."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_FIRST_LINE = (
    b'{"format":"detector","version":1,"fields":[["period","<f8"],["count","<i8"],'
    b'["drift_at","<i8"],["pending","<f8",[24]],["evidence","<f8",[24]],'
    b'["aged_evidence","<f8",[24]],["grid","<f8",[2]],["reference",[["n","<i8"],'
    b'["n_marks","<i8"],["mark","<f8",[129]],["above","<i4",[129]],["at_least","<i4",[129]]]],'
    b'["clustering",[["discount","<f8"],["n","<i8"],["total","<f8"],["squares","<f8"],'
    b'["block_sum","<f8",[3]],["block_squares","<f8",[3]],["ratios","<f4",[3,15]]]],'
    b'["level","<f8"],["relevel_at","<f8"],["extreme_at","<i8"]]}\n'
)


def upgrade() -> None:
    connection = op.get_bind()
    for name, key in (("monitor_streams", "id"), ("monitor_baselines", "stream_id")):
        table = sa.table(name, sa.column(key), sa.column("detector", sa.LargeBinary))
        stored = table.select().where(table.c.detector.is_not(None))
        for id, state in connection.execute(stored).all():
            update = table.update().where(table.c[key] == id)
            connection.execute(update.values(detector=_FIRST_LINE + state))
