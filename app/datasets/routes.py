"""Upload, list, get, download and delete datasets."""

from typing import Annotated, Literal

import anyio
from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from app.datasets import store, upload
from app.datasets.description import Dataset
from app.datasets.export import csv_pieces
from app.datasets.tables import datasets
from app.infra.idempotency import IdempotencyKey, Once
from app.infra.middleware import MAX_UPLOAD_BYTES
from app.infra.paging import Page, PagingDep
from app.infra.problems import not_found
from app.infra.services import ServicesDep
from app.keys.router import guarded_router
from app.risk.types import Text

router = guarded_router("/v1/datasets", "datasets")

_PARQUET = "application/vnd.apache.parquet"
_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
_EXAMPLE = "date,site,loss\n2024-01-15,Lyon,1234.5\n2024-02-03,Porto,20.25\n2024-03-20,Lyon,7\n"
_FILE_BODY = {
    "required": True,
    "content": {
        "text/csv": {"schema": {"type": "string"}, "example": _EXAMPLE},
        "application/octet-stream": {"schema": _BINARY},
        "multipart/form-data": {"schema": _FORM},
    },
}
# Further uploads wait on disk, holding neither memory nor a thread.
_reading = anyio.CapacityLimiter(4)


@router.post(
    "", status_code=201, max_body_size=MAX_UPLOAD_BYTES, openapi_extra={"requestBody": _FILE_BODY}
)
async def upload_dataset(
    request: Request,
    response: Response,
    services: ServicesDep,
    options: Annotated[upload.UploadOptions, Query()],
    key: IdempotencyKey = None,
) -> Dataset:
    """Store a CSV, TSV, Parquet, xlsx, JSON or JSON Lines file, sent as the body or as a form.

    The options are needed only where a warning or an error asks for one.
    """
    async with upload.received(request) as (file, filename):
        # The file's hash stands for the body, since a retried form has another boundary.
        digest = await run_in_threadpool(store.digest, file) if key else ""
        once, name = Once.of(request, key, digest.encode()), options.name or filename
        id = await anyio.to_thread.run_sync(
            upload.keep, services, file, options, name, once, limiter=_reading
        )
    response.headers["Location"] = f"/v1/datasets/{id}"
    return await run_in_threadpool(get_dataset, id, services)


@router.get("")
def list_datasets(services: ServicesDep, paging: PagingDep) -> Page[Dataset]:
    with services.database.read() as connection:
        rows, cursor = paging.fetch(connection, datasets.select(), datasets.c.id)
    data = [Dataset.model_validate_json(row.description) for row in rows]
    return Page(data=data, next_cursor=cursor)


@router.get("/{id}")
def get_dataset(id: Text, services: ServicesDep) -> Dataset:
    if dataset := store.find(services.database, id):
        return dataset
    raise not_found("dataset", id)


@router.get(
    "/{id}/download",
    response_class=Response,
    responses={
        200: {
            "description": "The table as it was read.",
            "content": {"text/csv": {"schema": {"type": "string"}}, _PARQUET: {"schema": _BINARY}},
        }
    },
)
def download_dataset(
    id: Text, services: ServicesDep, format: Literal["csv", "parquet"] = "csv"
) -> Response:
    dataset = get_dataset(id, services)
    headers = {"Content-Disposition": f'attachment; filename="{id.replace(":", "-")}.{format}"'}
    if format == "parquet":
        content = store.parquet_bytes(services.database, dataset.id)
        return Response(content, headers=headers, media_type=_PARQUET)
    pieces = csv_pieces(store.scan(services.database, dataset.id).collect())
    return StreamingResponse(pieces, headers=headers, media_type="text/csv")


@router.delete("/{id}", status_code=204)
def delete_dataset(id: Text, services: ServicesDep) -> None:
    with services.database.write() as connection:
        store.delete(connection, id)
    services.database.scrub()
