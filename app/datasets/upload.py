"""From a request's body to a stored dataset."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from typing import IO

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from starlette.datastructures import UploadFile

from app.datasets import reader_process, store
from app.datasets.reading import ReadOptions
from app.infra.idempotency import Once
from app.infra.services import Services
from app.risk.types import InputError, Text


class UploadOptions(ReadOptions):
    name: Text | None = Field(None, description="A label; a multipart file's name by default.")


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
    services: Services, file: IO[bytes], options: ReadOptions, name: str | None, once: Once
) -> str:
    """Store the file's table, unless this request already has, and return the dataset's id."""
    with services.database.read() as connection:
        if earlier := once.recall(connection):
            return earlier
    with tempfile.TemporaryFile() as parquet:
        memory_mb = services.settings.max_job_memory_mb
        contents = reader_process.convert(file, parquet, options, memory_mb)
        packed = store.label(parquet, contents, name)
        with services.database.write() as connection:
            if earlier := once.claim(connection, packed.description.id):
                return earlier
            store.insert(connection, packed)
    return packed.description.id
