"""Datasets and long blobs are files of short chunks, which are written and removed by turns."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_CHUNK_BYTES, _CHUNKS_PER_OLD_ONE = 2**18, 16


def upgrade() -> None:
    op.create_table(
        "files",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("n_bytes", sa.BigInteger(), nullable=False),
        sa.Column("staged_at", sa.DateTime(timezone=True)),
    )
    chunks = op.create_table(
        "file_chunks",
        sa.Column(
            "file_id", sa.String(), sa.ForeignKey("files.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("position", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.add_column("job_blobs", sa.Column("file_id", sa.String()))
    op.create_index("ix_job_blobs_file_id", "job_blobs", ["file_id"])
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        # Compressing them again would gain little, and take most of the time.
        op.execute("ALTER TABLE file_chunks ALTER COLUMN content SET STORAGE EXTERNAL")
    op.execute("INSERT INTO files (id, n_bytes) SELECT id, n_bytes FROM datasets")
    old = sa.table(
        "dataset_chunks",
        sa.column("dataset_id"),
        sa.column("position"),
        sa.column("content", sa.LargeBinary),
    )
    # One at a time, so that the new chunks take the space of the old.
    for id, position in connection.execute(sa.select(old.c.dataset_id, old.c.position)).all():
        taken = old.delete().where(old.c.dataset_id == id, old.c.position == position)
        content = connection.execute(taken.returning(old.c.content)).scalar_one()
        pieces = (content[at : at + _CHUNK_BYTES] for at in range(0, len(content), _CHUNK_BYTES))
        rows = [
            {"file_id": id, "position": place, "content": piece}
            for place, piece in enumerate(pieces, position * _CHUNKS_PER_OLD_ONE)
        ]
        connection.execute(chunks.insert(), rows)
    op.drop_table("dataset_chunks")
