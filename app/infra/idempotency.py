"""`Idempotency-Key`: a retried request stores nothing twice."""

import hashlib
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

import sqlalchemy as sa
from fastapi import Header, Request

from app.infra.database import Timestamp, metadata, now, upsert
from app.infra.services import Services
from app.risk.types import InputError

KEPT_FOR = timedelta(days=7)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("digest", sa.String, primary_key=True),
    sa.Column("fingerprint", sa.String, nullable=False),
    sa.Column("answer", sa.Text, nullable=False),
    sa.Column("created_at", Timestamp, nullable=False, index=True),
)

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Makes a retry safe: the same key and body give the first answer again.",
    ),
]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Once:
    """One request under its key. Without a key it remembers nothing."""

    digest: str | None
    fingerprint: str = ""

    @classmethod
    def of(cls, request: Request, key: str | None, body: bytes) -> "Once":
        if key is None:
            return cls(None)
        path, query = request.scope["path"], request.scope["query_string"]
        return cls(sha256(f"{path} {key}".encode()), sha256(body) + sha256(query))

    def recall(self, connection: sa.Connection) -> str | None:
        """The answer given to this request before, if any."""
        if self.digest is None:
            return None
        query = idempotency_keys.select().where(idempotency_keys.c.digest == self.digest)
        row = connection.execute(query).first()
        if row and row.fingerprint != self.fingerprint:
            raise InputError(
                "idempotency_key_reused",
                "This Idempotency-Key was used with another body; send a new key.",
            )
        return row.answer if row else None

    def claim(self, connection: sa.Connection, answer: str) -> str | None:
        """Keep `answer`, unless an earlier one exists: then return that, and store nothing more."""
        if self.digest is None:
            return None
        row = {"digest": self.digest, "fingerprint": self.fingerprint, "answer": answer}
        insert = upsert(connection, idempotency_keys).on_conflict_do_nothing()
        kept = connection.scalar(
            insert.returning(idempotency_keys.c.digest), {**row, "created_at": now()}
        )
        return None if kept else self.recall(connection)


def forget_old_keys(services: Services) -> None:
    with services.database.write() as connection:
        old = idempotency_keys.c.created_at < now() - KEPT_FOR
        connection.execute(idempotency_keys.delete().where(old))
