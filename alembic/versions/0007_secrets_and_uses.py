"""Jobs' URLs are masked, signing secrets rotate, and what is in use is not deleted."""

import json
from urllib.parse import urlsplit

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("webhook_secrets", sa.Column("previous", sa.String()))
    op.add_column("webhook_secrets", sa.Column("previous_until", _TIME))
    op.create_table(
        "uses",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("used_at", _TIME, nullable=False),
    )
    op.create_table(
        "job_holds",
        *(
            sa.Column(
                name, sa.String(), sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
            )
            for name in ("job_id", "held_id")
        ),
    )
    op.create_index("ix_job_holds_held_id", "job_holds", ["held_id"])
    _mask_urls(op.get_bind())


def _mask_urls(connection: sa.Connection) -> None:
    jobs = sa.table("jobs", sa.column("id"), sa.column("spec", sa.Text), sa.column("provenance"))
    for id, text, about in connection.execute(
        jobs.select().where(jobs.c.spec.contains('"url":'))
    ).all():
        spec = json.loads(text)
        owners = [own for name in ("webhook", "model") if "url" in (own := spec.get(name) or {})]
        for owner in owners:
            scheme, host, *rest = urlsplit(owner["url"])
            if "".join(rest) not in ("", "/"):
                owner["url"] = f"{scheme}://{host}/********"
        if owners:
            provenance = json.loads(about) | {"request": "withheld, since it covered secrets"}
            values = {"spec": json.dumps(spec), "provenance": json.dumps(provenance)}
            connection.execute(jobs.update().where(jobs.c.id == id).values(values))
