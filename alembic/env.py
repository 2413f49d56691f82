"""Run migrations on the connection that `app.infra.migrations` hands over."""

from alembic import context

from app.infra.database import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
