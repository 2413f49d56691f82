"""API keys. Only a hash is stored; a key is random enough that a fast hash suffices."""

import secrets
import time
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.infra.database import Database, Timestamp, metadata, now
from app.infra.idempotency import sha256


class Scope(StrEnum):
    READ = "read"
    WRITE = "write"
    INGEST = "ingest"
    OPERATOR = "operator"


DEFAULT_PROJECT = "default"
# For so long an API process may go by an earlier look-up.
REMEMBERED_SECONDS = 0.25


api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("project", sa.String, nullable=False),
    sa.Column("digest", sa.String, nullable=False, unique=True),
    sa.Column("scopes", sa.String, nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("revoked_at", Timestamp),
)

_PRESENTED = (api_keys.c.digest == sa.bindparam("digest")) & api_keys.c.revoked_at.is_(None)
# Revoked keys stay as rows, so that revoking the last one leaves authentication on.
_LOOK_UP = sa.select(
    sa.exists(api_keys.select()),
    *(
        sa.select(own).where(_PRESENTED).scalar_subquery()
        for own in api_keys.c["project", "scopes"]
    ),
)


class Access(NamedTuple):
    keys_exist: bool
    project: str
    scopes: list[str]


def look_up(database: Database, key: str = "") -> Access:
    with database.read() as connection:
        exist, project, scopes = connection.execute(
            _LOOK_UP, {"digest": sha256(key.encode())}
        ).one()
    if not exist:
        return Access(False, DEFAULT_PROJECT, [*Scope])
    return Access(True, project or "", (scopes or "").split())


def create(
    database: Database, name: str, project: str, scopes: Collection[Scope]
) -> tuple[str, str]:
    """The new key's id, and the key itself, which cannot be shown again."""
    key_id = secrets.token_hex(4)
    key = f"tg_{key_id}_{secrets.token_urlsafe(32)}"
    row = {"id": key_id, "name": name, "project": project, "scopes": " ".join(scopes)}
    digest = sha256(key.encode())
    with database.write() as connection:
        connection.execute(api_keys.insert(), {**row, "digest": digest, "created_at": now()})
    return key_id, key


def list_all(database: Database) -> Sequence[Any]:
    with database.read() as connection:
        return connection.execute(api_keys.select().order_by(api_keys.c.created_at)).all()


def revoke(database: Database, key_id: str) -> bool:
    """Once this returns, no API process accepts the key."""
    with database.write() as connection:
        update = api_keys.update().where(api_keys.c.id == key_id).values(revoked_at=now())
        is_known = connection.execute(update).rowcount > 0
    time.sleep(REMEMBERED_SECONDS)
    return is_known
