"""Get the caller's data to the service: inline if it is small, and otherwise as a dataset."""

import io
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from tailgauge_client import models
from tailgauge_client.connection import Connection
from tailgauge_client.jobs import Job
from tailgauge_client.parquet import to_parquet
from tailgauge_client.values import columns_of, flat, is_column, is_frame

# From about here on, JSON takes longer to write and parse than a second request does.
MOST_INLINE = 20_000
_PER_VALUE = ("values", "actual", "predicted", "timestamps", "row_ids", "group", "censored")


def upload(connection: Connection, data: Any, options: Mapping[str, Any]) -> models.Dataset:
    query = dict(options)
    if tags := query.pop("tags", None):
        query["tag"] = [f"{key}:{value}" for key, value in tags.items()]
    if isinstance(data, str | PathLike):
        content, query = Path(data).read_bytes(), {"name": Path(data).name, **query}
    elif isinstance(data, bytes):
        content = data
    else:
        # A table that a program made has no rows of totals, whatever its rows add up to.
        content, query = _as_parquet(data), {"totals": "keep", **query}
    return models.Dataset(connection.send("POST", "/v1/datasets", content, query).json())


def _as_parquet(table: Any) -> bytes:
    if not hasattr(table, "write_parquet"):
        return to_parquet(columns_of(table))
    table.write_parquet(file := io.BytesIO(), compression="lz4")
    return file.getvalue()


def dataset_id(connection: Connection, data: Any) -> str:
    """A string is an id already; a file is given as a `Path`."""
    if isinstance(data, str):
        return data
    return (
        data
        if isinstance(data, models.DatasetSummary | models.Dataset)
        else upload(connection, data, {})
    ).id


def with_values(connection: Connection, values: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """A spec for the values, which are a column or else a table that `options` picks from."""
    is_wide = is_frame(values) and (values.shape[1] > 1 or "column" in options)
    if values is not None and (is_wide or not is_column(values)):
        return {**options, "dataset": dataset_id(connection, values)}
    spec = {**options} if values is None else {**options, "values": values}
    bulk = {name: flat(spec[name]) for name in _PER_VALUE if is_column(spec.get(name))}
    if "dataset" in spec or max(map(len, bulk.values()), default=0) <= MOST_INLINE:
        return spec | bulk
    spec |= {name: name for name in bulk} | {"dataset": dataset_id(connection, bulk)}
    return {"column" if name == "values" else name: own for name, own in spec.items()}


def source(connection: Connection, errors: Any) -> dict[str, Any]:
    """Errors as a ranking or a monitor names them: by their job, as values, or by a spec."""
    if isinstance(errors, Job):
        return {errors.kind.removesuffix("s").replace("-", "_"): errors.id}
    return dict(errors) if isinstance(errors, Mapping) else with_values(connection, errors, {})
