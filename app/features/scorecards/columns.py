"""Turn stored tables and JSON rows into the columns that the maths takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from app.datasets import store
from app.datasets.description import ColumnType, Dataset, folded
from app.infra.database import Database
from app.risk.credit.book import Categories, Column, Kind
from app.risk.credit.card import Card
from app.risk.types import Floats, InputError

MAX_CELLS = 100_000_000
MAX_ROWS = 10_000_000

_ABSENT = object()
_NOTHING = type(None)
# What a feature of each kind accepts: in a row, and as a stored column.
_ROW_TYPES: dict[Kind, set[type]] = {
    "number": {float, int, _NOTHING},
    "boolean": {bool, int, float, _NOTHING},
    "text": {str, int, _NOTHING},
}
_WANTED = {"number": "a finite number", "boolean": "true or false", "text": "text"}


def require_size(n_rows: int, n_features: int, most_cells: int) -> None:
    if not 0 < n_rows <= min(MAX_ROWS, most_cells // n_features):
        raise InputError(
            "row_count",
            f"There are {n_rows:,} rows of {n_features} features; give at least one row, and at "
            f"most {MAX_ROWS:,} rows and {most_cells:,} cells.",
        )


def kinds_of(card: Card) -> dict[str, Kind]:
    return {feature.name: feature.binning.kind for feature in card.features}


def read(database: Database, dataset: Dataset, names: Iterable[str | None]) -> dict[str, pl.Series]:
    """Under a plain name each, since Polars takes some names for patterns."""
    wanted = list(dict.fromkeys(name for name in names if name is not None))
    table = store.read(database, dataset.id, wanted)
    return {name: series.alias("value") for name, series in zip(wanted, table, strict=True)}


def as_floats(series: pl.Series) -> Floats:
    return series.cast(pl.Float64).to_numpy()


def as_categories(series: pl.Series) -> Categories:
    text = series.cast(pl.String)
    names = text.unique().drop_nulls().sort()
    positions = text.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(-1)
    return Categories(names.to_list(), positions.to_numpy())


def require_features(dataset: Dataset, kinds: Mapping[str, Kind]) -> None:
    """Codes may have been read as numbers and flags as 0 and 1, and an empty column as anything."""
    require_size(dataset.n_rows, len(kinds), MAX_CELLS)
    for name, kind in kinds.items():
        if dataset.column(name).n_missing < dataset.n_rows:
            types: tuple[ColumnType, ...] = (kind,) if kind == "number" else (kind, "number")
            dataset.column(name, *types)


def from_table(table: Mapping[str, pl.Series], kinds: Mapping[str, Kind]) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for name, kind in kinds.items():
        series = table[name]
        if kind == "text":
            if series.dtype.is_float():
                series = series.cast(pl.String).str.strip_suffix(".0")
            columns[name] = as_categories(series)
        else:
            columns[name] = _checked(name, kind, as_floats(series))
    return columns


def _checked(name: str, kind: Kind, values: Floats) -> Floats:
    if kind == "boolean" and (odd := np.abs(np.abs(values - 0.5) - 0.5) > 0).any():
        detail = f"{name!r} must be true or false, or 1 or 0, but holds {values[odd][0]:g}."
        raise InputError("wrong_value", detail)
    return values


def from_rows(rows: Sequence[Mapping[str, Any]], kinds: Mapping[str, Kind]) -> dict[str, Column]:
    """Every row must name every feature; other keys are ignored."""
    return {name: _column(name, kind, _cells(rows, name)) for name, kind in kinds.items()}


def _cells(rows: Sequence[Mapping[str, Any]], name: str) -> list[Any]:
    cells = [row.get(name, _ABSENT) for row in rows]
    spelling = name
    for index in (index for index, cell in enumerate(cells) if cell is _ABSENT):
        row = rows[index]
        if spelling not in row:
            spelling = next((key for key in row if folded(key) == folded(name)), name)
        if spelling not in row:
            detail = f"rows[{index}] has no {name!r}. Check the spelling; null is a missing value."
            raise InputError("missing_column", detail)
        cells[index] = row[spelling]
    return cells


def _column(name: str, kind: Kind, cells: list[Any]) -> Column:
    if not (types := set(map(type, cells))) <= _ROW_TYPES[kind]:
        index = next(at for at, cell in enumerate(cells) if type(cell) not in _ROW_TYPES[kind])
        detail = f"rows[{index}]: give {_WANTED[kind]} for {name!r}, or null if it is missing."
        raise InputError("wrong_value", detail)
    if kind != "text":
        return _checked(name, kind, np.array(cells, dtype=float))
    places: dict[str | None, int] = {None: -1}
    if int in types:
        cells = [cell if cell is None else str(cell) for cell in cells]
    positions = [places.setdefault(cell, len(places) - 1) for cell in cells]
    return Categories([name for name in places if name is not None], np.array(positions))
