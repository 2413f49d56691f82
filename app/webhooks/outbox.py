"""Events waiting to be delivered, written in the transaction of what they announce."""

import base64
import secrets
from typing import Any

import sqlalchemy as sa
from pydantic import Field
from pydantic_core import to_json

from app.infra.database import Timestamp, metadata, new_id, now, upsert
from app.resources.project import Project, project_column
from app.risk.core import Spec, Text

deliveries = sa.Table(
    "webhook_deliveries",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    project_column(),
    sa.Column("url", sa.String, nullable=False),
    sa.Column("type", sa.String, nullable=False),
    sa.Column("source", sa.String, nullable=False, index=True),
    sa.Column("payload", sa.Text),
    sa.Column("status", sa.String, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("last_error", sa.String),
    sa.Column("next_attempt_at", Timestamp, index=True),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Index(None, "project", "id"),
)

signing_secrets = sa.Table(
    "webhook_secrets",
    metadata,
    project_column(primary_key=True),
    sa.Column("secret", sa.String, nullable=False),
)


class Webhook(Spec):
    url: Text = Field(description="Its host must be in the operator's `TAILGAUGE_ALLOWED_HOSTS`.")


def announce(
    connection: sa.Connection, project: str, url: str, event: str, source: str, data: Any
) -> None:
    """Queue one event about `source`, the path of a job or a monitor."""
    moment = now()
    payload = to_json({"type": event, "timestamp": moment, "data": data}, inf_nan_mode="strings")
    connection.execute(
        deliveries.insert().values(
            id=new_id(),
            project=project,
            url=url,
            type=event,
            source=source,
            payload=payload.decode(),
            status="pending",
            attempts=0,
            next_attempt_at=moment,
            created_at=moment,
        )
    )


def forget(connection: sa.Connection, project: str, source: str) -> None:
    """Drop the events of something that is being deleted."""
    connection.execute(deliveries.delete().filter_by(project=project, source=source))


def signing_secret(project: Project) -> str:
    """The project's secret, made on first use."""
    fresh = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with project.database.write() as connection:
        insert = upsert(connection, signing_secrets).on_conflict_do_nothing()
        connection.execute(insert, {"project": project.name, "secret": fresh})
        return str(connection.execute(project.owned(signing_secrets)).one().secret)
