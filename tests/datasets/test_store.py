import numpy as np
import polars as pl
import pytest

from app.datasets import store
from app.datasets.description import Contents, DatasetColumn
from app.infra.database import Database
from app.infra.migrations import migrate
from app.infra.services import Services
from app.infra.settings import Settings
from app.resources.project import Project
from app.risk.core import InputError


@pytest.fixture
def project(tmp_path):
    settings = Settings(data_dir=tmp_path, database_url=None)
    migrate(database := Database(settings))
    return Project("default", Services(settings, database, lambda _count: None))


def keep(project, packed):
    with project.database.write() as connection:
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
