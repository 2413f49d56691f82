"""Webhooks have headers and a format, so a job keeps the whole webhook in place of its URL."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("webhook_deliveries", sa.Column("headers", sa.JSON()))
    op.execute("ALTER TABLE jobs RENAME COLUMN webhook_url TO webhook")
    connection, jobs = op.get_bind(), sa.table("jobs", sa.column("id"), sa.column("webhook"))
    for id, url in connection.execute(jobs.select().where(jobs.c.webhook.is_not(None))).all():
        update = jobs.update().where(jobs.c.id == id)
        connection.execute(update.values(webhook=json.dumps({"url": url})))
