"""Split a dataset's column into one alternative per group."""

import polars as pl

from app.datasets import store as datasets
from app.datasets.description import ColumnType
from app.features.rankings.spec import CalendarPart, RankingSpec
from app.resources.dated import as_dates
from app.resources.project import Project
from app.risk.core import Floats, InputError
from app.risk.ranking import MOST_ALTERNATIVES

_NAMES = {"year": "%Y", "quarter": "Q%q", "month": "%b", "weekday": "%a", "hour": "%H:00"}


def count_rows(spec: RankingSpec, project: Project) -> int:
    """Refuses columns that cannot be used."""
    assert spec.dataset is not None and spec.column is not None and spec.group is not None
    dataset = datasets.get(project, spec.dataset)
    types: tuple[ColumnType, ...] = ("timestamp", "text") if spec.by else ()
    group = dataset.column(spec.group, *types)
    if dataset.column(spec.column, "number") == group:
        raise InputError("invalid_request", "group: choose another column than that of the values.")
    return dataset.n_rows


def grouped_values(spec: RankingSpec, project: Project) -> dict[str, Floats]:
    """In the groups' natural order. Rows keep theirs, or that of time if they are grouped by it."""
    assert spec.dataset is not None and spec.column is not None and spec.group is not None
    values, labels = datasets.read(project, spec.dataset, [spec.column, spec.group]).values()
    labels = as_dates(spec.group, labels, must_be_clear=bool(spec.by), way_out="leave out `by`")
    table = pl.DataFrame({"value": values.cast(pl.Float64), "label": labels})
    key, name = pl.col("label"), pl.col("label").cast(pl.String)
    if spec.by or labels.dtype.is_temporal():
        table = table.sort("label", maintain_order=True)
        key, name = _calendar(labels, spec.by or "month")
    if (count := table.select(key.n_unique()).item()) > MOST_ALTERNATIVES:
        detail = f"group: there are {count:,} groups, and {MOST_ALTERNATIVES} at most are ranked."
        raise InputError("too_many_groups", detail)
    groups = table.group_by(key=key).agg("value", pl.first("label")).sort("key", nulls_last=True)
    names = groups.select(name.fill_null("(missing)").str.replace_all("\x00", "\ufffd")).to_series()
    if names.is_duplicated().any() or (names.str.len_chars() > 200).any():
        detail = "group: labels must be 200 characters at most, and none may be '(missing)'."
        raise InputError("invalid_group", detail)
    return {name: own.to_numpy() for name, own in zip(names, groups["value"], strict=True)}


def _calendar(labels: pl.Series, part: CalendarPart) -> tuple[pl.Expr, pl.Expr]:
    kinds = (pl.Datetime, pl.Time) if part == "hour" else (pl.Datetime, pl.Date)
    if not isinstance(labels.dtype, kinds):
        detail = f"by: the column of groups does not tell the {part}; choose another part."
        raise InputError("wrong_column_type", detail)
    moments = pl.col("label").dt
    return getattr(moments, part)(), moments.strftime(_NAMES[part])
