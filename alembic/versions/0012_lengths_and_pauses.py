"""Jobs note the length of their results, and what a receiver asked for outlasts its events."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    length = sa.Column("result_length", sa.BigInteger(), nullable=False, server_default="0")
    op.add_column("jobs", length)
    op.execute("UPDATE jobs SET result_length = length(result) WHERE result IS NOT NULL")
    op.create_table(
        "webhook_pauses",
        sa.Column("project", sa.String(), primary_key=True),
        sa.Column("url_digest", sa.String(), primary_key=True),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_gone", sa.Boolean(), nullable=False),
    )
