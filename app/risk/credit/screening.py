"""Columns that a card cannot learn from."""

import re

import numpy as np

from app.risk.core import Column, InputError
from app.risk.credit.options import MAX_CATEGORIES
from app.risk.credit.partitions import as_time

_LONGEST_SCALE = 1000
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|number|index)([\W_]|$))|[a-z](Id|ID)$")


def why_no_feature(column: Column) -> str | None:
    """A card would learn the past's months or keys, and never meet them again."""
    if column.levels and as_time(column).is_time:
        return "a date"
    return "an identifier" if _is_identifier(column) else None


def _is_identifier(column: Column) -> bool:
    """Text that few rows share, or distinct whole numbers that are a run or are named as a key."""
    values, n_rows = column.values, len(column.values)
    if column.levels is not None:
        return len(column.levels) > min(MAX_CATEGORIES, max(n_rows / 2, 20))
    if n_rows <= 20 or not (np.isfinite(values) & (values == np.floor(values))).all():
        return False
    is_run = float(values.max()) - float(values.min()) == n_rows - 1
    # A short run in any other place or order may be a measure, such as an age.
    is_run &= n_rows > _LONGEST_SCALE or bool(values[0] in (0, 1) and (np.diff(values) == 1).all())
    return bool(is_run or _KEY_NAME.search(column.name)) and len(np.unique(values)) == n_rows


def require_usable(features: dict[str, Column]) -> None:
    if not features:
        raise InputError(
            "feature_count", "features: every other column is an identifier or a date."
        )
    for name, column in features.items():
        if column.width > MAX_CATEGORIES:
            detail = f"{name!r} has over {MAX_CATEGORIES:,} categories; group them or leave it out."
            raise InputError("too_many_categories", detail)
