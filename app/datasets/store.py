"""Put tables into the database and take them out again."""

import functools
import hashlib
import importlib
import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

import polars as pl
import polars.selectors as cs
import sqlalchemy as sa

from app.datasets.description import Column, Contents, Dataset, column_type
from app.datasets.export import write_parquet
from app.datasets.samples import SAMPLE_IDS
from app.datasets.tables import chunks, datasets, holds
from app.infra.database import Database, new_id, now
from app.infra.problems import ApiError, not_found
from app.risk.types import Floats, InputError, Notice

_CHUNK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Packed:
    """A table as Parquet, ready to insert. Packing is slow, so it comes before the transaction."""

    description: Dataset
    parquet: IO[bytes]


def pack(
    table: pl.DataFrame | pl.LazyFrame,
    *,
    name: str | None = None,
    warnings: Sequence[Notice] = (),
    problems: Mapping[str, str] | None = None,
) -> Packed:
    """Pack `table`; a lazy one is streamed through disk and never held whole in memory."""
    parquet = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the result)
    write_parquet(table, parquet)
    stored = pl.scan_parquet(parquet)
    missing = stored.null_count().collect(engine="streaming").row(0, named=True)
    columns = [
        Column(
            name=column,
            type=column_type(dtype),
            n_missing=missing[column],
            problem=(problems or {}).get(column),
        )
        for column, dtype in stored.collect_schema().items()
    ]
    n_rows = stored.select(pl.len()).collect().item()
    return label(parquet, Contents(n_rows=n_rows, columns=columns, warnings=[*warnings]), name)


def label(parquet: IO[bytes], contents: Contents, name: str | None) -> Packed:
    """Give a table that is Parquet already its id and its hash."""
    description = Dataset(
        **dict(contents),
        id=new_id(),
        name=name,
        sha256=digest(parquet),
        n_bytes=parquet.seek(0, io.SEEK_END),
        created_at=now(),
    )
    return Packed(description, parquet)


def insert(connection: sa.Connection, packed: Packed, job_id: str | None = None) -> None:
    description = packed.description
    connection.execute(
        datasets.insert().values(
            id=description.id,
            description=description.model_dump_json(),
            job_id=job_id,
            created_at=description.created_at,
        )
    )
    for position, content in enumerate(_pieces(packed.parquet)):
        row = {"dataset_id": description.id, "position": position, "content": content}
        connection.execute(chunks.insert(), row)


def find(database: Database, dataset_id: str) -> Dataset | None:
    if dataset_id in SAMPLE_IDS:
        return _sample(dataset_id)[0]
    with database.read() as connection:
        stored = connection.scalar(
            sa.select(datasets.c.description).where(datasets.c.id == dataset_id)
        )
    return Dataset.model_validate_json(stored) if stored else None


def describe(database: Database, dataset_id: str) -> Dataset:
    """The dataset that a request's body names."""
    if dataset := find(database, dataset_id):
        return dataset
    raise _unknown(dataset_id)


def parquet_bytes(database: Database, dataset_id: str) -> bytes:
    if dataset_id in SAMPLE_IDS:
        return _sample(dataset_id)[1]
    query = sa.select(chunks.c.content).where(chunks.c.dataset_id == dataset_id)
    content = io.BytesIO()
    with database.read() as connection:
        content.writelines(connection.scalars(query.order_by(chunks.c.position)))
    if not content.tell():
        raise _unknown(dataset_id)
    return content.getvalue()


def scan(database: Database, dataset_id: str) -> pl.LazyFrame:
    # Jobs may store repetitive text as an enum, which is quicker to write.
    return pl.scan_parquet(parquet_bytes(database, dataset_id)).cast({cs.enum(): pl.String})


def read(database: Database, dataset_id: str, columns: Iterable[str]) -> pl.DataFrame:
    """The given columns, under the names by which the caller asked for them."""
    dataset = describe(database, dataset_id)
    stored = {name: dataset.column(name).name for name in columns}
    positions = {column.name: position for position, column in enumerate(dataset.columns)}
    # By position, since Polars reads a name such as "*" or "^a$" as a pattern.
    wanted = [pl.nth(positions[own]).alias(name) for name, own in stored.items()]
    return scan(database, dataset_id).select(wanted).collect()


def numbers(database: Database, dataset_id: str, column: str) -> Floats:
    """One numeric column, with NaN where a value is missing."""
    describe(database, dataset_id).column(column, "number")
    return read(database, dataset_id, [column]).to_series().cast(pl.Float64).to_numpy(writable=True)


def hold(connection: sa.Connection, job_id: str, dataset_ids: Iterable[str]) -> None:
    for dataset_id in sorted(set(dataset_ids) - set(SAMPLE_IDS)):
        exists = sa.select(datasets.c.id).where(datasets.c.id == dataset_id)
        if not connection.scalar(exists.with_for_update(read=True)):
            raise _unknown(dataset_id)
        connection.execute(holds.insert().values(job_id=job_id, dataset_id=dataset_id))


def release(connection: sa.Connection, job_id: str) -> None:
    connection.execute(holds.delete().where(holds.c.job_id == job_id))


def require_unheld(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[str]:
    """Lock the datasets that are about to be deleted, and refuse if a job still needs one."""
    ids = list(connection.scalars(sa.select(datasets.c.id).where(which).with_for_update()))
    if held := connection.execute(holds.select().where(holds.c.dataset_id.in_(ids))).first():
        raise ApiError(
            409,
            "dataset_in_use",
            f"Job {held.job_id} still needs dataset {held.dataset_id}; wait for it or cancel it.",
        )
    return ids


def delete(connection: sa.Connection, dataset_id: str) -> None:
    if dataset_id in SAMPLE_IDS:
        raise ApiError(409, "built_in", "A sample is part of the service and cannot be deleted.")
    if not require_unheld(connection, datasets.c.id == dataset_id):
        raise not_found("dataset", dataset_id)
    connection.execute(datasets.delete().where(datasets.c.id == dataset_id))


@functools.cache
def _sample(dataset_id: str) -> tuple[Dataset, bytes]:
    module = importlib.import_module(f"app.datasets.samples.{dataset_id.removeprefix('sample:')}")
    packed = pack(module.frame(), name=module.__doc__)
    description = packed.description.model_copy(update={"id": dataset_id, "created_at": None})
    return description, b"".join(_pieces(packed.parquet))


def _unknown(dataset_id: str) -> InputError:
    return InputError(
        "unknown_dataset",
        f"dataset: there is no dataset {dataset_id!r}. Upload one to /v1/datasets, "
        f"or use {', '.join(SAMPLE_IDS)}.",
    )


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(functools.partial(file.read, _CHUNK_BYTES), b"")


def digest(file: IO[bytes]) -> str:
    sha256 = hashlib.sha256()
    for piece in _pieces(file):
        sha256.update(piece)
    return sha256.hexdigest()
