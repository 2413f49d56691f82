"""A dataset remembers which rows of its file it holds. Earlier uploads cannot tell."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("row_steps", sa.JSON))
