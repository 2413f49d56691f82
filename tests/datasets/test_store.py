from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa

from app.datasets import store
from app.datasets.description import Contents, DatasetColumn
from app.infra import allowance, files
from app.infra.database import Database, now
from app.infra.migrations import migrate
from app.infra.services import Services
from app.infra.settings import Settings
from app.jobs import retention
from app.resources.project import Project
from app.risk.core import InputError


@pytest.fixture
def project(tmp_path):
    settings = Settings(data_dir=tmp_path, database_url=None)
    migrate(database := Database(settings))
    return Project("default", Services(settings, database, lambda _count: None))


def keep(project, packed):
    with store.staged(project.database, packed), project.database.write() as connection:
        store.insert(connection, project, packed)
    return packed.description.id


def table(columns):
    return store.pack(pl.DataFrame(columns))


@pytest.mark.parametrize("name", ["*", "^a$", "=1+1", "损失"])
def test_a_name_is_never_a_pattern(project, name):
    dataset = keep(project, table({"a": [7, 8], name: [1, None]}))
    np.testing.assert_array_equal(store.numbers(project, dataset, name), [1, np.nan])
    read = store.read(project, dataset, [name, "A"])
    assert {key: own.to_list() for key, own in read.items()} == {name: [1, None], "A": [7, 8]}


def test_a_table_of_several_chunks_comes_back_whole(project):
    values = np.random.default_rng(0).random(1_200_000)
    assert np.array_equal(store.numbers(project, keep(project, table({"x": values})), "x"), values)


def test_a_column_with_a_problem_is_refused_with_it(project):
    packed = table({"x": [1.0]})
    column = DatasetColumn(name="x", type="number", n_missing=0, problem="Row 2 is spoilt.")
    contents = Contents(n_rows=1, columns=[column], warnings=[])
    dataset = keep(project, store.label(packed.parquet, contents, None))
    with pytest.raises(InputError, match="Row 2 is spoilt"):
        store.read(project, dataset, ["x"])


def test_only_the_chunks_of_the_wanted_columns_and_rows_are_fetched(project, monkeypatch):
    rng, n = np.random.default_rng(0), 300_000
    columns = {f"x{index}": rng.random(n) for index in range(8)}
    columns["site"] = pl.Series(["Lyon", None, "北京"]).gather(rng.integers(3, size=n))
    columns["flag"] = rng.random(n) < 0.5
    frame = pl.DataFrame(columns).with_columns(day=pl.int_range(n).cast(pl.Date))
    dataset = store.get(project, keep(project, store.pack(frame)))
    fetched, read = [], files.read
    monkeypatch.setattr(files, "read", lambda *given: fetched.extend(given[-1]) or read(*given))
    assert store.read(project, dataset.id, ["x5"])["x5"].equals(frame["x5"])
    assert len(fetched) * files.CHUNK_BYTES < dataset.n_bytes / 4

    groups = range(store.n_groups(project, dataset))
    pieces = [pl.DataFrame(store.read(project, dataset.id, frame.columns, at)) for at in groups]
    assert len(pieces) > 1 and pl.concat(pieces).equals(frame)


@pytest.mark.parametrize("column", [pl.repeat(0, 10**6), pl.repeat("long" * 2500, 1000)])
def test_a_small_file_of_a_large_table_counts_as_large(project, column):
    dataset, is_read = store.get(project, keep(project, store.pack(pl.select(x=column)))), False
    with allowance.of(2**24):
        is_read = bool(store.read(project, dataset.id, ["x"]))
    assert dataset.n_bytes < 100_000 and not is_read


def test_no_file_outlives_a_failure_a_crash_or_its_dataset(project):
    database, values = project.database, np.random.default_rng(0).random(200_000)

    def stored():
        retention.sweep_files(project.services)
        with database.read() as connection:
            return set(connection.scalars(sa.select(files.chunks.c.file_id)))

    failed, crashed = table({"x": values}), table({"x": values})
    with pytest.raises(ZeroDivisionError), store.staged(database, failed), database.write() as own:
        store.insert(own, project, failed)
        raise ZeroDivisionError
    kept = keep(project, table({"x": values}))
    with store.staged(database, crashed):
        assert stored() == {kept, crashed.description.id}
        with database.write() as connection:
            silent = files.files.update().where(files.files.c.staged_at.is_not(None))
            connection.execute(silent.values(staged_at=now() - timedelta(hours=1)))
        assert stored() == {kept}
    with database.write() as connection:
        store.delete(connection, kept)
    assert stored() == set()
