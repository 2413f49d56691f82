"""Projects, names, tags and summaries. All that exists goes to the project `default`.

Columns are added and renamed in place: with foreign keys on, SQLite would answer the rebuilding
of a table by deleting every row that refers to it.
"""

import json
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_OWNED = ("api_keys", "jobs", "datasets", "monitors", "tail_parameters", "webhook_deliveries")


def upgrade() -> None:
    for table in (*_OWNED, "idempotency_keys"):
        _add(table, "project", sa.String(), "default")
    with op.batch_alter_table("idempotency_keys") as keys:
        keys.drop_constraint("pk_idempotency_keys", type_="primary")
        keys.create_primary_key("pk_idempotency_keys", ["project", "digest"])
    _rename("webhook_secrets", "name", "project")
    op.execute("UPDATE webhook_secrets SET project = 'default'")
    _index("webhook_deliveries", "project", "id")
    _index("tail_parameters", "project", "id")
    _monitors()
    _jobs()
    _datasets()


def _add(table, name, kind, filler):
    """A column that is never null, with `filler` in the rows so far."""
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=filler))
    if op.get_context().dialect.name == "postgresql":
        op.alter_column(table, name, server_default=None)


def _rename(table, old, new):
    op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")


def _index(table, *columns, unique=False):
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns), unique=unique)


def _rows(table, columns, where="1 = 1"):
    """One at a time, since each may be large."""
    connection = op.get_bind()
    for id in connection.scalars(sa.text(f"SELECT id FROM {table} WHERE {where}")).all():
        query = sa.text(f"SELECT id, {columns} FROM {table} WHERE id = :id")
        yield connection.execute(query, {"id": id}).one()


def _monitors():
    """A monitor's name was its key, and stays on as its id."""
    _rename("monitors", "name", "id")
    _add("monitors", "name", sa.String(), "")
    op.execute("UPDATE monitors SET name = id")
    _index("monitors", "project", "name", unique=True)
    op.drop_index("ix_monitor_alerts_monitor_id", "monitor_alerts")
    for table in ("monitor_streams", "monitor_alerts"):
        _rename(table, "monitor", "monitor_id")
    _index("monitor_alerts", "monitor_id", "id")


def _labels(table, tag_table):
    op.add_column(table, sa.Column("name", sa.String()))
    op.add_column(table, sa.Column("folded_name", sa.String()))
    _add(table, "tags", sa.JSON(), "{}")
    op.create_table(
        tag_table,
        *(sa.Column(name, sa.String(), nullable=False) for name in ("project", "tag", "id")),
        sa.PrimaryKeyConstraint("project", "tag", "id", name=f"pk_{tag_table}"),
        sa.ForeignKeyConstraint(
            ["id"], [f"{table}.id"], name=f"fk_{tag_table}_id", ondelete="CASCADE"
        ),
    )
    _index(tag_table, "id")


def _jobs():
    _labels("jobs", "job_tags")
    op.add_column("jobs", sa.Column("summary", sa.Text()))
    listed = "parent_id IS NULL AND kind <> 'monitor-refits'"
    op.execute(f"UPDATE jobs SET folded_name = '' WHERE {listed}")
    for job in _rows("jobs", "kind, result", f"{listed} AND result IS NOT NULL"):
        summary = _summary(job.kind, json.loads(job.result))
        update = sa.text("UPDATE jobs SET summary = :summary WHERE id = :id")
        op.get_bind().execute(update, {"id": job.id, "summary": summary})
    if op.get_context().dialect.name == "sqlite":
        # It reads through a row's earlier columns, so the long ones move to the end.
        for name in ("spec", "result"):
            _rename("jobs", name, f"old_{name}")
        _add("jobs", "spec", sa.Text(), "{}")
        op.add_column("jobs", sa.Column("result", sa.Text()))
        op.execute("UPDATE jobs SET spec = old_spec, result = old_result, old_result = NULL")
        for name in ("spec", "result"):
            op.execute(f"ALTER TABLE jobs DROP COLUMN old_{name}")
    op.drop_index("ix_jobs_kind_id", "jobs")
    _index("jobs", "project", "id", "folded_name")
    _index("jobs", "kind", "project", "id", "status", "folded_name")
    _index("jobs", "status", "project", "id", "kind", "folded_name")


def _summary(kind, result):
    def shown(value):
        return f"{float(value['estimate']):,.4g}"

    match kind:
        case "tail-fits":
            return result["verdict"]["summary"].partition(". ")[0] + "."
        case "assessments":
            return f"The mean error of {result['name']} is {shown(result['mean_error'])}."
        case "simulations":
            return f"{result['measures'][0]['label']} is {shown(result['measures'][0]['value'])}."
        case "rankings":
            return f"{result['riskiest_first'][0]} ranks riskiest.".replace("\0", "")
        case "forecasts":
            return f"The next step's VaR is {shown(result['next'][0]['var'])}."
        case "survival-models":
            return f"The event was seen in {result['n_events']:,} of {result['n']:,} rows."
        case "scorecards":
            rows = "holdout" if result["holdout"] else "training"
            return f"The card's AUC on the {rows} rows is {shown(result[rows]['auc'])}."
        case "validations":
            return f"The scores of {result['n']:,} rows are {result['drift']['score']['verdict']}."
    return None


def _datasets():
    """The description's fields become columns."""
    _labels("datasets", "dataset_tags")
    added = {
        "summary": (sa.Text(), ""),
        "n_rows": (sa.BigInteger(), "0"),
        "sha256": (sa.String(), ""),
        "n_bytes": (sa.BigInteger(), "0"),
        "warnings": (sa.JSON(), "[]"),
        "columns": (sa.JSON(), "[]"),
    }
    for name, (kind, filler) in added.items():
        _add("datasets", name, kind, filler)
    typed = (sa.column(name, kind) for name, (kind, _) in added.items())
    table = sa.table("datasets", *map(sa.column, ("id", "name", "folded_name")), *typed)
    for row in _rows("datasets", "description"):
        old = json.loads(row.description)
        rows, columns = old["n_rows"], len(old["columns"])
        size = f"{rows:,} row{'s' * (rows != 1)} and {columns:,} column{'s' * (columns != 1)}"
        folded = unicodedata.normalize("NFC", " ".join((old["name"] or "").split())).casefold()
        values = {name: old[name] for name in ("name", *added) if name in old}
        values |= {"summary": f"A table of {size}.", "folded_name": folded[:600]}
        op.get_bind().execute(table.update().where(table.c.id == row.id).values(values))
    op.execute("ALTER TABLE datasets DROP COLUMN description")
    _index("datasets", "project", "id", "folded_name")
