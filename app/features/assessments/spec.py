"""The request for an assessment, and how its names meet a dataset's columns."""

from app.datasets.description import ColumnType, Dataset
from app.jobs.analysis import JobSpec
from app.resources.references import DatasetId
from app.risk.assessment import AssessmentOptions
from app.risk.core import InputError

MOST_ROWS = 10_000_000


class AssessmentSpec(AssessmentOptions, JobSpec):
    dataset: DatasetId


def used_columns(spec: AssessmentSpec, dataset: Dataset) -> tuple[str, str | None, list[str]]:
    """The stored names of the target, the split's column and the features."""
    if dataset.n_rows > MOST_ROWS:
        raise InputError("table_too_large", f"dataset: upload at most {MOST_ROWS:,} of its rows.")
    target = dataset.column(spec.target, "number", "text", "boolean").name
    by = spec.split.column
    if by is not None:
        types: tuple[ColumnType, ...] = ("timestamp", "number") if spec.split.type == "time" else ()
        by = dataset.column(by, *types).name
    taken = (target, None if spec.split.type == "stratified" else by)
    names = spec.features or [each.name for each in dataset.columns if each.name not in taken]
    features = list(dict.fromkeys(dataset.column(name).name for name in names))
    if target in features:
        raise InputError("target_in_features", f"features: leave out the target, {target!r}.")
    return target, by, features
