"""Upload, list, get, download and delete datasets."""

from typing import Literal

import polars as pl
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from app.datasets import store
from app.datasets.description import Dataset
from app.datasets.export import to_csv
from app.datasets.tables import datasets
from app.infra.idempotency import IdempotencyKey, Once
from app.infra.middleware import MAX_UPLOAD_BYTES
from app.infra.paging import Page, PagingDep
from app.infra.problems import not_found
from app.infra.services import Services, ServicesDep
from app.keys.router import guarded_router
from app.risk.types import Text

router = guarded_router("/v1/datasets", "datasets")


@router.post("", status_code=201, max_body_size=MAX_UPLOAD_BYTES)
async def upload_dataset(
    request: Request, response: Response, services: ServicesDep, key: IdempotencyKey = None
) -> Dataset:
    content = await request.body()
    dataset = await run_in_threadpool(_upload, services, content, Once.of(request, key, content))
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


def _upload(services: Services, content: bytes, once: Once) -> Dataset:
    is_parquet = content.startswith(b"PAR1")
    table = (
        pl.read_parquet(content) if is_parquet else pl.read_csv(content, infer_schema_length=None)
    )
    packed = store.pack(table)
    with services.database.write() as connection:
        if not (earlier := once.claim(connection, packed.description.id)):
            store.insert(connection, packed)
    return get_dataset(earlier, services) if earlier else packed.description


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


@router.get("/{id}/download")
def download_dataset(
    id: Text, services: ServicesDep, format: Literal["csv", "parquet"] = "csv"
) -> Response:
    content = store.parquet_bytes(services.database, get_dataset(id, services).id)
    if format == "parquet":
        return Response(content, media_type="application/vnd.apache.parquet")
    return Response(to_csv(pl.read_parquet(content)), media_type="text/csv")


@router.delete("/{id}", status_code=204)
def delete_dataset(id: Text, services: ServicesDep) -> None:
    with services.database.write() as connection:
        store.delete(connection, id)
    services.database.scrub()
