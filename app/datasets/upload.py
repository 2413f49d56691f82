"""From a request's body to a stored dataset."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Annotated

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError
from starlette.datastructures import FormData, UploadFile

from app.datasets import reader_process, store
from app.datasets.reading import ReadOptions
from app.infra.browser import is_navigation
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
async def received(
    request: Request, options: UploadOptions
) -> AsyncIterator[tuple[IO[bytes], str | None, UploadOptions]]:
    """The uploaded file on disk, its name, and the options with those of a page's form."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with tempfile.TemporaryFile() as file:
            async for piece in request.stream():
                await run_in_threadpool(file.write, piece)
            yield file, options.name, options
        return
    async with request.form() as form:
        parts = [part for _, part in form.multi_items()]
        if is_navigation(request.scope):
            parts = [part for part in parts if not isinstance(part, str)]
            options = _with_fields(options, form)
        if len(parts) != 1 or not isinstance(part := parts[0], UploadFile):
            raise InputError(
                "invalid_upload",
                "Send one file and no other field, as in `curl -F file=@losses.csv`. "
                "Options go in the query string.",
            )
        filename = "".join(filter(str.isprintable, part.filename or ""))[:1000]
        yield part.file, options.name or filename or None, options


def _with_fields(options: UploadOptions, form: FormData) -> UploadOptions:
    """A page's form cannot put them in the query string."""
    given = {name: text for name, text in form.items() if text and isinstance(text, str)}
    lists = {name: given.pop(name).split(",") for name in ("skip_rows", "missing") if name in given}
    stripped = {name: [item.strip() for item in items] for name, items in lists.items()}
    try:
        return UploadOptions.model_validate(
            options.model_dump(exclude_unset=True) | given | stripped
        )
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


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
