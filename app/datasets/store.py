"""Put tables into the database and take them out again."""

import contextlib
import functools
import hashlib
import importlib
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, cast

import polars as pl
import sqlalchemy as sa

from app.datasets import fetch
from app.datasets.description import Contents, Dataset, DatasetColumn, DatasetSummary, column_type
from app.datasets.export import write_parquet
from app.datasets.file_rows import Steps, as_numbers
from app.datasets.samples import SAMPLE_IDS
from app.datasets.tables import datasets, holds, labelled_datasets
from app.infra import files
from app.infra.allowance import PER_COLUMN_BYTE, need
from app.infra.database import Database, new_id, now
from app.infra.problems import ApiError, not_found
from app.resources.labels import Search, Tags, name_values
from app.resources.project import Project
from app.resources.references import Reference
from app.risk.core import Floats, Notice, counted

# Of the memory that a description takes.
_BYTES_PER_COLUMN = 8000


@dataclass(frozen=True)
class Packed:
    """A table as Parquet, ready to insert. Packing is slow, so it comes before the transaction."""

    description: Dataset
    parquet: IO[bytes]
    row_steps: Steps | None = None


def pack(
    table: pl.DataFrame | pl.LazyFrame,
    *,
    name: str | None = None,
    warnings: Sequence[Notice] = (),
) -> Packed:
    """Pack `table`; a lazy one is streamed through disk and never held whole in memory."""
    parquet = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the result)
    write_parquet(table, parquet)
    stored = pl.scan_parquet(parquet)
    missing = stored.null_count().collect(engine="streaming").row(0, named=True)
    columns = [
        DatasetColumn(name=column, type=column_type(dtype), n_missing=missing[column])
        for column, dtype in stored.collect_schema().items()
    ]
    n_rows = stored.select(pl.len()).collect().item()
    return label(parquet, Contents(n_rows=n_rows, columns=columns, warnings=[*warnings]), name)


def label(
    parquet: IO[bytes], contents: Contents, name: str | None, tags: Tags | None = None
) -> Packed:
    """Give a table that is Parquet already its id and its hash."""
    description = Dataset(
        **dict(contents),
        id=new_id(),
        name=name,
        tags=tags or {},
        summary=f"A table of {counted(contents.n_rows, 'row')} and "
        f"{counted(len(contents.columns), 'column')}.",
        sha256=digest(parquet),
        n_bytes=parquet.seek(0, io.SEEK_END),
        created_at=now(),
    )
    return Packed(description, parquet, contents.row_steps)


def staged(database: Database, packed: Packed) -> contextlib.AbstractContextManager[None]:
    """Around the transaction of `insert`, this keeps it short however large the table is."""
    return files.staged(database, packed.description.id, packed.parquet)


def insert(
    connection: sa.Connection, project: Project, packed: Packed, job_id: str | None = None
) -> None:
    dataset = packed.description
    row = dataset.model_dump() | name_values(dataset.name) | {"row_steps": packed.row_steps}
    connection.execute(datasets.insert(), {**row, "project": project.name, "job_id": job_id})
    labelled_datasets.index(connection, project, dataset.id, dataset.tags)
    files.insert(connection, dataset.id, packed.parquet)


def get(project: Project, dataset_id: str) -> Dataset:
    if dataset_id in SAMPLE_IDS:
        return sample(dataset_id)[0]
    if row := project.find(datasets, dataset_id):
        need(_BYTES_PER_COLUMN * len(row.columns))
        return Dataset(**row._mapping)
    raise _unknown(dataset_id)


def search(search: Search) -> tuple[list[DatasetSummary], str | None]:
    rows, cursor = labelled_datasets.page(search, [*DatasetSummary.model_fields])
    return [DatasetSummary(**row._mapping) for row in rows], cursor


def row_steps(project: Project, dataset_id: str) -> Steps | None:
    """None unless the dataset came from a file."""
    found = project.find(datasets, dataset_id, "row_steps")
    return found.row_steps if found else None


def file_row(project: Project, dataset_id: str | None, position: int) -> int:
    """A row's number as its file counts or, without a file, from 1."""
    steps = row_steps(project, dataset_id) if dataset_id else None
    return int(as_numbers(steps)[position] if steps else position + 1)


def columns_at(
    project: Project, dataset: Dataset, places: Sequence[int], group: int | None = None
) -> list[pl.Series]:
    """Unnamed columns by position, of one of the table's `n_groups` runs of rows or of all."""
    if dataset.id in SAMPLE_IDS:
        need(PER_COLUMN_BYTE * 8 * dataset.n_rows * len(places))
        table = fetch.picked(pl.scan_parquet(sample(dataset.id)[1]), places).collect()
    else:
        with _found(dataset.id):
            table = fetch.fetch(project.database, dataset.id, dataset.n_bytes, places, group)
    return [column.alias("") for column in table]


def n_groups(project: Project, dataset: Dataset) -> int:
    if dataset.id in SAMPLE_IDS:
        return 1
    with _found(dataset.id):
        return len(fetch.layout_of(project.database, dataset.id, dataset.n_bytes)[0].n_rows)


@contextlib.contextmanager
def _found(dataset_id: str) -> Iterator[None]:
    try:
        yield
    except files.Gone:
        raise _unknown(dataset_id) from None


def read(
    project: Project, dataset_id: str, names: Iterable[str | None], group: int | None = None
) -> dict[str, pl.Series]:
    """The columns, by the names that the caller used for them."""
    dataset = get(project, dataset_id)
    positions = {column.name: at for at, column in enumerate(dataset.columns)}
    wanted = {name: positions[dataset.column(name).name] for name in names if name is not None}
    columns = columns_at(project, dataset, [*wanted.values()], group)
    return dict(zip(wanted, columns, strict=True))


def numbers(project: Project, dataset_id: str, column: str) -> Floats:
    """One numeric column, with NaN where a value is missing."""
    get(project, dataset_id).column(column, "number")
    return read(project, dataset_id, [column])[column].cast(pl.Float64).to_numpy(writable=True)


def hold(connection: sa.Connection, job_id: str, dataset_ids: Iterable[str]) -> None:
    for dataset_id in sorted(
        dataset_id for dataset_id in dataset_ids if dataset_id not in SAMPLE_IDS
    ):
        exists = sa.select(datasets.c.id).where(datasets.c.id == dataset_id)
        if not connection.scalar(exists.with_for_update(read=True)):
            raise _unknown(dataset_id)
        connection.execute(holds.insert().values(job_id=job_id, dataset_id=dataset_id))


def release(connection: sa.Connection, job_id: str) -> None:
    connection.execute(holds.delete().where(holds.c.job_id == job_id))


def require_unheld(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    """Lock the datasets that are about to be deleted, and refuse if a job still needs one."""
    ids = list(connection.scalars(sa.select(datasets.c.id).where(which).with_for_update()))
    if held := connection.execute(holds.select().where(holds.c.dataset_id.in_(ids))).first():
        raise ApiError(
            409,
            "dataset_in_use",
            f"Job {held.job_id} still needs dataset {held.dataset_id}; wait for it or cancel it.",
        )


def delete(connection: sa.Connection, dataset_id: str) -> None:
    """Its file is left for `files.remove` or the sweep."""
    require_unheld(connection, datasets.c.id == dataset_id)
    connection.execute(datasets.delete().where(datasets.c.id == dataset_id))


@functools.cache
def sample(dataset_id: str) -> tuple[Dataset, bytes]:
    module = importlib.import_module(f"app.datasets.samples.{dataset_id.removeprefix('sample:')}")
    packed = pack(module.frame(), name=module.__doc__)
    description = packed.description.model_copy(update={"id": dataset_id, "created_at": None})
    packed.parquet.seek(0)
    return description, packed.parquet.read()


def _unknown(dataset_id: str) -> ApiError:
    if not isinstance(dataset_id, Reference):
        return not_found("dataset", dataset_id)
    advice = f"Upload one to /v1/datasets, or use {', '.join(SAMPLE_IDS)}."
    return ApiError(
        404, "unknown_dataset", f"dataset: there is no dataset {dataset_id!r}. {advice}"
    )


def digest(file: IO[bytes]) -> str:
    file.seek(0)
    return hashlib.file_digest(cast(io.BufferedIOBase, file), "sha256").hexdigest()
