"""Names and tags, and the lists that are searched by them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Depends, Query
from pydantic import ConfigDict, Field

from app.infra.allowance import PER_RESULT_BYTE, need
from app.infra.database import metadata
from app.infra.paging import Paging, PagingDep
from app.infra.problems import matching
from app.resources.project import Project, ProjectDep, project_column
from app.risk.core import Spec, Text

MOST_TAGS = 20
# Postgres refuses an index entry of over 2,700 bytes.
_SEARCHED_CHARACTERS = 600
# Looking up this many ids takes about as long as reading an index of 100,000 names.
_COMMON = 25_000

Name = Annotated[Text, Field(min_length=1, max_length=200)]
TagKey = Annotated[
    str, matching(r"^[^\x00:]{1,100}$", "Give a key of 1 to 100 characters, with no colon")
]
Tags = Annotated[dict[TagKey, Annotated[Text, Field(max_length=200)]], Field(max_length=MOST_TAGS)]


class Labels(Spec):
    """What is left out stays as it is. `tags` replaces all the tags, and null clears."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"name": "Fraud v2", "tags": {"team": "payments"}}]}
    )

    name: Name | None = None
    tags: Tags | None = None


def folded(name: str) -> str:
    """A name without the spacing, letter case and Unicode form that nobody means by it."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def label_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("name", sa.String),
        # Null in a row that no list shows.
        sa.Column("folded_name", sa.String),
        sa.Column("tags", sa.JSON(none_as_null=True), nullable=False, default={}),
    ]


def name_values(name: str | None, stand_in: str = "") -> dict[str, Any]:
    """With no name, a search goes by `stand_in`."""
    return {"name": name, "folded_name": folded(name or stand_in)[:_SEARCHED_CHARACTERS]}


@dataclass(frozen=True)
class Search:
    project: Project
    paging: Paging
    text: str = ""
    tags: Sequence[str] = ()

    @property
    def words(self) -> list[str]:
        """Numbers and dates rule out the most names, so they come first."""
        return sorted(folded(self.text).split(), key=str.isalpha)


Words = Annotated[Text, Query(max_length=200, description="Words that the name holds.")]


async def _search(
    project: ProjectDep,
    paging: PagingDep,
    q: Words = "",
    tag: Annotated[
        list[Text] | None,
        Query(max_length=MOST_TAGS, description="`key:value` or `key`; repeat for several."),
    ] = None,
) -> Search:
    return Search(project, paging, q, tag or ())


SearchDep = Annotated[Search, Depends(_search)]


class Labelled:
    """A table with `label_columns`, and the index of its tags."""

    def __init__(self, table: sa.Table, index_name: str) -> None:
        owner = sa.ForeignKey(table.c.id, ondelete="CASCADE")
        self._table = table
        self._index = sa.Table(
            index_name,
            metadata,
            project_column(primary_key=True),
            sa.Column("tag", sa.String, primary_key=True),
            sa.Column("id", owner, primary_key=True, index=True),
        )

    def index(self, connection: sa.Connection, project: Project, id: str, tags: Tags) -> None:
        terms = [*tags, *map(":".join, tags.items())]
        if rows := [{"project": project.name, "tag": term, "id": id} for term in terms]:
            connection.execute(self._index.insert(), rows)

    def relabel(self, project: Project, id: str, labels: Labels, stand_in: str = "") -> None:
        given, table = labels.model_fields_set, self._table
        values = name_values(labels.name, stand_in) if "name" in given else {}
        values |= {"tags": labels.tags or {}} if "tags" in given else {}
        locked = project.owned(table, sa.select(table.c.id).where(table.c.id == id))
        with project.database.write() as connection:
            if values and connection.scalar(locked.with_for_update(key_share=True)):
                connection.execute(table.update().where(table.c.id == id).values(values))
                if "tags" in given:
                    connection.execute(self._index.delete().where(self._index.c.id == id))
                    self.index(connection, project, id, values["tags"])

    def page(
        self, search: Search, columns: list[str], **equal: str | None
    ) -> tuple[list[Any], str | None]:
        """Newest first. The ids come from indexes alone, and only their rows are then read."""
        table, index, project = self._table, self._index, search.project
        filters = [
            *(table.c.folded_name.contains(word, autoescape=True) for word in search.words),
            *(table.c[name] == value for name, value in equal.items() if value),
        ]
        with project.database.read() as connection:
            # A search walks one index until it has a page, and looks each id up in the others.
            counts = {tag: connection.scalar(self._count(project, tag)) or 0 for tag in search.tags}
            tags = sorted(counts, key=counts.__getitem__)
            key = table.c.id
            if tags and not (filters and counts[tags[0]] == _COMMON):
                key = index.c.id
                filters += [key == table.c.id, index.c.project == project.name]
                filters += [index.c.tag == tags.pop(0)]
            other = index.alias()
            tagged = project.owned(other, sa.select(other.c.id).where(other.c.id == key))
            filters += [tagged.where(other.c.tag == tag).exists() for tag in tags]
            ids = project.owned(table, sa.select(key).where(table.c.folded_name.is_not(None)))
            found, cursor = search.paging.fetch(connection, ids.where(*filters), key)
            chosen = table.c.id.in_([row.id for row in found])
            rows = sa.select(*table.c[*columns]).where(chosen).order_by(table.c.id.desc())
            page = []
            with connection.execute(rows) as stored:
                for row in stored:
                    need(PER_RESULT_BYTE * sum(len(str(value)) for value in row))
                    page.append(row)
            return page, cursor

    def _count(self, project: Project, tag: str) -> sa.Select[int]:
        """How many rows have the tag, up to `_COMMON`."""
        tagged = project.owned(self._index, sa.select(1).where(self._index.c.tag == tag))
        return sa.select(sa.func.count()).select_from(tagged.limit(_COMMON).subquery())
