"""The project that a request or a job acts for, and the one look-up of what it owns."""

import functools
from dataclasses import dataclass, field
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Depends, Request

from app.infra.database import Database
from app.infra.services import Services

AnySelect = sa.Select[*tuple[Any, ...]]


def project_column(*, primary_key: bool = False) -> sa.Column[str]:
    return sa.Column("project", sa.String, primary_key=primary_key, nullable=False)


@dataclass(frozen=True)
class Project:
    """Features get this in place of the services, and read their tables through it."""

    name: str
    services: Services = field(compare=False)

    @property
    def database(self) -> Database:
        return self.services.database

    def owned(self, table: sa.FromClause, query: AnySelect | None = None) -> AnySelect:
        """The table's rows, or a query that draws on them, kept to this project's own."""
        return (table.select() if query is None else query).where(table.c.project == self.name)

    def find(self, table: sa.Table, id: str, *columns: str) -> sa.Row[*tuple[Any, ...]] | None:
        """Another project's id is as unknown as one that was never made."""
        with self.database.read() as connection:
            return connection.execute(_by_id(self, table, columns), {"id": id}).first()


@functools.lru_cache(maxsize=1024)
def _by_id(project: Project, table: sa.Table, columns: tuple[str, ...]) -> AnySelect:
    query = sa.select(*table.c[columns]) if columns else None
    return project.owned(table, query).where(table.c.id == sa.bindparam("id"))


async def _project(request: Request) -> Project:
    return Project(request.state.access.project, request.app.state.services)


ProjectDep = Annotated[Project, Depends(_project)]
