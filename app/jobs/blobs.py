"""Named bytes that belong to a job: its request, its parts' outputs and its checkpoints."""

import io
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from app.infra.database import upsert
from app.jobs.tables import blobs


def save(
    connection: sa.Connection, job_id: str, name: str, content: bytes, *, keep: bool = False
) -> None:
    insert = upsert(connection, blobs)
    replace = insert.on_conflict_do_update(
        index_elements=["job_id", "name"], set_={"content": insert.excluded.content, "keep": keep}
    )
    connection.execute(replace, {"job_id": job_id, "name": name, "content": content, "keep": keep})


def load(connection: sa.Connection, job_id: str, name: str) -> bytes | None:
    query = sa.select(blobs.c.content).where(blobs.c.job_id == job_id, blobs.c.name == name)
    content: bytes | None = connection.scalar(query)
    return content


def names(connection: sa.Connection, job_id: str) -> set[str]:
    return set(connection.scalars(sa.select(blobs.c.name).where(blobs.c.job_id == job_id)))


def from_arrays(**arrays: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def to_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def starting_with(connection: sa.Connection, job_id: str, prefix: str) -> list[bytes]:
    """In the order of their names."""
    own = (blobs.c.job_id == job_id) & blobs.c.name.startswith(prefix)
    return list(connection.scalars(sa.select(blobs.c.content).where(own).order_by(blobs.c.name)))
