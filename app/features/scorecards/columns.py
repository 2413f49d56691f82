"""Turn stored tables and JSON rows into the columns that the maths takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from app.datasets.description import ColumnType, Dataset
from app.resources.labels import folded
from app.risk.core import Column, Floats, InputError, Kind, as_floats
from app.risk.credit import Card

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


def _kinds_of(card: Card, offered: Iterable[str]) -> dict[str, Kind]:
    """Of the features with points, and of the others that are offered. Never empty."""
    names = set(map(folded, offered))
    wanted = [f for f in card.features if f.used or folded(f.name) in names]
    return {feature.name: feature.binning.kind for feature in wanted or card.features}


def kinds_in_rows(card: Card, rows: Sequence[Mapping[str, Any]]) -> dict[str, Kind]:
    return _kinds_of(card, set(rows[0]).intersection(*rows))


def kinds_in_dataset(card: Card, dataset: Dataset) -> dict[str, Kind]:
    """Codes may have been read as numbers and flags as 0 and 1, and an empty column as anything."""
    kinds = _kinds_of(card, (column.name for column in dataset.columns))
    require_size(dataset.n_rows, len(kinds), MAX_CELLS)
    for name, kind in kinds.items():
        if dataset.column(name).n_missing < dataset.n_rows:
            types: tuple[ColumnType, ...] = (kind,) if kind == "number" else (kind, "number")
            dataset.column(name, *types)
    return kinds


def from_table(table: Mapping[str, pl.Series], kinds: Mapping[str, Kind]) -> dict[str, Column]:
    return {name: _of_series(name, kind, table[name]) for name, kind in kinds.items()}


def _of_series(name: str, kind: Kind, series: pl.Series) -> Column:
    if kind != "text":
        return _checked(name, kind, as_floats(series))
    text = series.cast(pl.String)
    return Column.of(name, text.str.strip_suffix(".0") if series.dtype.is_float() else text)


def _checked(name: str, kind: Kind, values: Floats) -> Column:
    if kind == "boolean" and (odd := np.abs(np.abs(values - 0.5) - 0.5) > 0).any():
        detail = f"{name!r} must be true or false, or 1 or 0, but holds {values[odd][0]:g}."
        raise InputError("wrong_value", detail)
    return Column(name, values, is_flag=kind == "boolean")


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
    places: dict[str | None, float] = {None: np.nan}
    if int in types:
        cells = [cell if cell is None else str(cell) for cell in cells]
    positions = [places.setdefault(cell, len(places) - 1) for cell in cells]
    return Column(name, np.array(positions, dtype=float), list(places)[1:])
