"""Stream a stored table, holding one piece of it at a time."""

import functools
from collections.abc import AsyncIterator
from typing import Literal

from fastapi import Response
from fastapi.responses import StreamingResponse

from app.datasets import store
from app.datasets.export import CsvStyle, any_row_is_empty
from app.datasets.samples import SAMPLE_IDS
from app.infra import files
from app.infra.lanes import Lanes, Later, pieces_of
from app.resources.project import Project

PARQUET = "application/vnd.apache.parquet"


def download(project: Project, id: str, format: Literal["csv", "parquet"]) -> Response:
    dataset = store.get(project, id)
    headers = {"Content-Disposition": f'attachment; filename="{id.replace(":", "-")}.{format}"'}
    if format == "csv":
        columns, groups = dataset.columns, range(store.n_groups(project, dataset))
        texts = (
            (place, store.columns_at(project, dataset, [place])[0])
            for place, column in enumerate(columns)
            if column.type == "text"
        )
        has_empty_row = all(column.n_missing for column in columns) and any(
            any_row_is_empty(store.columns_at(project, dataset, range(len(columns)), group))
            for group in groups
        )
        style = CsvStyle.of([column.name for column in columns], texts, has_empty_row)
        piece = functools.partial(_csv, project, id, style)
        headers["Content-Type"] = "text/csv; charset=utf-8"
    elif id in SAMPLE_IDS:
        return Response(store.sample(id)[1], headers=headers, media_type=PARQUET)
    else:
        piece, groups = functools.partial(_chunk, project, id), files.positions(0, dataset.n_bytes)
        headers |= {"Content-Type": PARQUET, "Content-Length": str(dataset.n_bytes)}
    return Later(functools.partial(_stream, project.name, piece, groups, headers))


async def _stream(
    project: str,
    piece: functools.partial[Response],
    numbers: range,
    headers: dict[str, str],
    lanes: Lanes,
) -> Response:
    async def pieces() -> AsyncIterator[bytes]:
        for number in numbers:
            response = await lanes.call(project, functools.partial(piece, number))
            if response.status_code != 200:
                # Only a broken connection can still tell the caller that the file is not whole.
                raise ConnectionAbortedError("the download cannot go on")
            async for content in pieces_of(response):
                yield content

    return StreamingResponse(pieces(), headers=headers)


def _csv(project: Project, id: str, style: CsvStyle, group: int) -> Response:
    dataset = store.get(project, id)
    names = [column.name for column in dataset.columns]
    columns = store.columns_at(project, dataset, range(len(names)), group)
    return Response(style.write(names, columns, header=group == 0))


def _chunk(project: Project, id: str, position: int) -> Response:
    with project.database.read() as connection:
        return Response(b"".join(files.read(connection, id, range(position, position + 1))))
