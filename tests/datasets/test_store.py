import numpy as np
import polars as pl
import pytest

from app.datasets import store
from app.infra.database import Database, metadata
from app.infra.settings import Settings
from app.jobs.tables import jobs
from app.risk.types import InputError


@pytest.fixture
def database(tmp_path):
    database = Database(Settings(data_dir=tmp_path, database_url=None))
    metadata.create_all(database.engine, [jobs, store.datasets, store.chunks])
    return database


def keep(database, columns, **options):
    packed = store.pack(pl.DataFrame(columns), **options)
    with database.write() as connection:
        store.insert(connection, packed)
    return packed.description.id


@pytest.mark.parametrize("name", ["*", "^a$", "=1+1", "损失"])
def test_a_name_is_never_a_pattern(database, name):
    dataset = keep(database, {"a": [7, 8], name: [1, None]})
    np.testing.assert_array_equal(store.numbers(database, dataset, name), [1, np.nan])
    assert store.read(database, dataset, [name, "A"]).rows() == [(1, 7), (None, 8)]


def test_a_table_of_several_chunks_comes_back_whole(database):
    values = np.random.default_rng(0).random(1_200_000)
    assert np.array_equal(store.numbers(database, keep(database, {"x": values}), "x"), values)


def test_a_column_with_a_problem_is_refused_with_it(database):
    dataset = keep(database, {"x": [1.0]}, problems={"x": "Row 2 is spoilt."})
    with pytest.raises(InputError, match="Row 2 is spoilt"):
        store.read(database, dataset, ["x"])
