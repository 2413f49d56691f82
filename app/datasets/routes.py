"""Upload, list, get, download and delete datasets."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.datasets import store, upload
from app.datasets.description import Dataset, DatasetSummary
from app.datasets.download import PARQUET, download
from app.datasets.samples import SAMPLE_IDS
from app.datasets.tables import labelled_datasets
from app.infra import files
from app.infra.idempotency import IdempotencyKey, IdempotentRequest
from app.infra.middleware import MAX_UPLOAD_BYTES
from app.infra.paging import Page
from app.infra.problems import ApiError
from app.infra.turns import Turns
from app.keys.router import guarded_router
from app.resources import uses
from app.resources.labels import Labels, SearchDep
from app.resources.project import Project, ProjectDep
from app.risk.core import Text

router = guarded_router("/v1/datasets", "datasets")

_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
_EXAMPLE = "date,site,loss\n2024-01-15,Lyon,1234.5\n2024-02-03,Porto,20.25\n2024-03-20,Lyon,7\n"
_FILE_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": _FORM},
        "text/csv": {"schema": {"type": "string"}, "example": _EXAMPLE},
        "application/octet-stream": {"schema": _BINARY},
    },
}
# Further uploads wait on disk, holding neither memory nor a thread.
_reading = Turns(3, per_project=2)


@router.post(
    "", status_code=201, max_body_size=MAX_UPLOAD_BYTES, openapi_extra={"requestBody": _FILE_BODY}
)
async def upload_dataset(
    request: Request,
    response: Response,
    project: ProjectDep,
    options: Annotated[upload.UploadOptions, Query()],
    key: IdempotencyKey = None,
) -> Dataset:
    """Store a CSV, TSV, Parquet, xlsx, JSON or JSON Lines file, sent as the body or as a form.

    The options are needed only where a warning or an error asks for one.
    """
    async with upload.received(request, options) as (file, name, options):
        # The file's hash stands for the body, since a retried form has another boundary.
        digest = await run_in_threadpool(store.digest, file) if key else ""
        idempotent = IdempotentRequest.of(request, key, digest.encode())
        async with _reading.taken(project.name):
            id = await run_in_threadpool(upload.keep, project, file, options, name, idempotent)
    response.headers["Location"] = f"/v1/datasets/{id}"
    return await run_in_threadpool(get_dataset, id, project)


@router.get("")
def list_datasets(search: SearchDep) -> Page[DatasetSummary]:
    found, cursor = store.search(search)
    return Page(data=found, next_cursor=cursor)


@router.get("/{id}")
def get_dataset(id: Text, project: ProjectDep) -> Dataset:
    return store.get(project, id)


@router.patch("/{id}")
def relabel_dataset(id: Text, labels: Labels, project: ProjectDep) -> Dataset:
    """Change the name or the tags."""
    labelled_datasets.relabel(project, _uploaded(project, id), labels)
    return store.get(project, id)


@router.get(
    "/{id}/download",
    response_class=Response,
    responses={
        200: {
            "description": "The table as it was read.",
            "content": {"text/csv": {"schema": {"type": "string"}}, PARQUET: {"schema": _BINARY}},
        }
    },
)
def download_dataset(
    id: Text, project: ProjectDep, format: Literal["csv", "parquet"] = "csv"
) -> Response:
    response = download(project, id, format)
    uses.note(project, id)
    return response


@router.delete("/{id}", status_code=204)
def delete_dataset(id: Text, project: ProjectDep) -> None:
    id = _uploaded(project, id)
    with project.database.write() as connection:
        store.delete(connection, id)
    files.remove(project.database, [id])
    project.database.scrub()


def _uploaded(project: Project, id: str) -> str:
    if id in SAMPLE_IDS:
        raise ApiError(409, "built_in", "A sample is part of the service, and stays as it is.")
    return store.get(project, id).id
