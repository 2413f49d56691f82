"""Numbers that a request gives inline or names in a dataset."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from app.datasets import store
from app.infra.database import Database
from app.risk.types import Floats, Spec, Text, Values


class ValuesSource(Spec):
    """`values`, or `dataset` and `column`. Other specs inherit or hold it."""

    values: Values | None = Field(None, exclude=True, description="null is a missing value.")
    dataset: Text | None = Field(None, description="Instead of `values`.")
    column: Text | None = Field(None, description="The dataset's column of values.")

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        self.require_one_source()
        return self

    def require_one_source(self) -> None:
        """A spec with further sources overrides this."""
        from_dataset = self.dataset is not None
        if (self.values is not None) == from_dataset or (self.column is not None) != from_dataset:
            raise ValueError("Give either values, or dataset and column")


def count_values(source: ValuesSource, database: Database) -> int:
    """How many there are, missing ones included. Refuses a dataset or column that is unusable."""
    if source.dataset is None:
        return len(source.values or ())
    dataset = store.describe(database, source.dataset)
    if source.column is not None:
        dataset.column(source.column, "number")
    return dataset.n_rows


def load_values(source: ValuesSource, database: Database) -> Floats:
    """With NaN where one is missing."""
    if source.dataset is None or source.column is None:
        return np.array(source.values, dtype=np.float64)
    return store.numbers(database, source.dataset, source.column)
