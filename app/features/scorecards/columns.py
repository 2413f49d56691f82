"""Which columns a scorecard reads from rows and tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from app.datasets.description import Dataset
from app.resources.labels import folded
from app.resources.rows import require_kinds
from app.risk.core import Kind
from app.risk.credit import Card


def _kinds_of(card: Card, offered: Iterable[str]) -> dict[str, Kind]:
    """Of the features with points, and of the others that are offered. Never empty."""
    names = set(map(folded, offered))
    wanted = [f for f in card.features if f.used or folded(f.name) in names]
    return {feature.name: feature.binning.kind for feature in wanted or card.features}


def kinds_in_rows(card: Card, rows: Sequence[Mapping[str, Any]]) -> dict[str, Kind]:
    return _kinds_of(card, set(rows[0]).intersection(*rows))


def kinds_in_dataset(card: Card, dataset: Dataset) -> dict[str, Kind]:
    kinds = _kinds_of(card, (column.name for column in dataset.columns))
    require_kinds(dataset, kinds)
    return kinds
