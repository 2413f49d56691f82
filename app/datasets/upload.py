"""From a request's body to a stored dataset."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Annotated

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from starlette.datastructures import UploadFile

from app.datasets import reader_process, store
from app.datasets.reading import ReadOptions
from app.infra.idempotency import IdempotentRequest
from app.infra.problems import matching
from app.resources.labels import MOST_TAGS
from app.resources.project import Project
from app.risk.core import InputError, Text

_TAG = matching(
    r"^[^\x00:]{1,100}:[^\x00]{0,200}$",
    "Give key:value, with a key of 1 to 100 characters and a value of up to 200",
)


class UploadOptions(ReadOptions):
    name: Text | None = Field(None, description="A label; a multipart file's name by default.")
    tag: list[Annotated[str, _TAG]] = Field(
        [], max_length=MOST_TAGS, description="`key:value`; repeat for several."
    )


@contextlib.asynccontextmanager
async def received(request: Request) -> AsyncIterator[tuple[IO[bytes], str | None]]:
    """The uploaded file on disk, and its name if it came with one."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with tempfile.TemporaryFile() as file:
            async for piece in request.stream():
                await run_in_threadpool(file.write, piece)
            yield file, None
        return
    async with request.form() as form:
        parts = [part for _, part in form.multi_items()]
        if len(parts) != 1 or not isinstance(part := parts[0], UploadFile):
            raise InputError(
                "invalid_upload",
                "Send one file and no other field, as in `curl -F file=@losses.csv`. "
                "Options go in the query string.",
            )
        yield part.file, "".join(filter(str.isprintable, part.filename or ""))[:1000] or None


def keep(
    project: Project,
    file: IO[bytes],
    options: UploadOptions,
    name: str | None,
    idempotent: IdempotentRequest,
) -> str:
    """Store the file's table, unless this request already has, and return the dataset's id."""
    with project.database.read() as connection:
        if earlier := idempotent.recall(connection):
            return earlier
    with tempfile.TemporaryFile() as parquet:
        memory_mb = project.services.settings.max_job_memory_mb
        contents = reader_process.convert(file, parquet, options, memory_mb)
        tags = {key: value for key, _, value in (tag.partition(":") for tag in options.tag)}
        packed = store.label(parquet, contents, name, tags)
        with store.staged(project.database, packed), project.database.write() as connection:
            if earlier := idempotent.claim(connection, packed.description.id):
                return earlier
            store.insert(connection, project, packed)
    return packed.description.id
