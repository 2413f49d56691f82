"""Lists, a page at a time, by a cursor that stays valid while rows come and go."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import sqlalchemy as sa
from fastapi import Depends, Query
from pydantic import BaseModel

from app.risk.core import Text

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    data: list[T]
    next_cursor: str | None


@dataclass(frozen=True)
class Paging:
    limit: int
    cursor: str | None = None

    def fetch(
        self,
        connection: sa.Connection,
        query: sa.Select[*tuple[Any, ...]],
        key: sa.ColumnElement[str],
        *,
        descending: bool = True,
    ) -> tuple[list[Any], str | None]:
        """One page of rows in the order of the unique `key`, and the next page's cursor."""
        if self.cursor is not None:
            query = query.where(key < self.cursor if descending else key > self.cursor)
        query = query.order_by(key.desc() if descending else key).limit(self.limit + 1)
        rows = list(connection.execute(query))
        more = len(rows) > self.limit
        return rows[: self.limit], rows[self.limit - 1]._mapping[key] if more else None


async def _paging(
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: Annotated[Text | None, Query(description="A page's `next_cursor`.")] = None,
) -> Paging:
    return Paging(limit, cursor or None)


PagingDep = Annotated[Paging, Depends(_paging)]
