from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

import app.main  # noqa: F401 (it imports every table)
from app.infra.database import Database, metadata
from app.infra.settings import Settings


def test_the_migrations_build_exactly_the_models(stack):
    database = Database(Settings(**stack.settings))
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    database.engine.dispose()
