"""JSON records and JSON Lines."""

import json
from itertools import chain
from typing import Any

import polars as pl
from pydantic_core import from_json

from app.datasets import limits
from app.datasets.reading import numerals
from app.datasets.reading.options import ReadOptions
from app.datasets.reading.table import Cells, no_rows, row_numbers, unreadable
from app.resources.labels import folded

_EXPECTED = 'Send records such as [{"loss": 1.5}, {"loss": 2}], or one record on each line.'


def read_json(content: bytes, options: ReadOptions) -> Cells:
    document = _parse(content, "The file")
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        tables = [value for value in lists if value and isinstance(value[0], dict)]
        if len(tables) == 1:
            (document,) = tables
        elif lists and len(lists) == len(document) and len(set(map(len, lists))) == 1:
            return _cells(document, row_numbers(len(lists[0])), options)
        elif not lists and not any(isinstance(value, dict) for value in document.values()):
            document = [document]
    if not isinstance(document, list):
        raise unreadable(f"This JSON is not one table. {_EXPECTED}")
    return _from_records(document, row_numbers(len(document)), options)


def read_json_lines(content: bytes, options: ReadOptions) -> Cells:
    lines = {number: line for number, line in enumerate(content.splitlines(), 1) if line.strip()}
    records = [_parse(line, f"Row {number}") for number, line in lines.items()]
    return _from_records(records, pl.Series(list(lines), dtype=pl.UInt32), options)


def _parse(content: bytes, where: str) -> Any:
    try:
        return from_json(content, cache_strings="keys")
    except ValueError as error:
        if "recursion" in str(error):
            raise unreadable(f"{where} is nested more than 200 deep. {_EXPECTED}") from None
        raise unreadable(
            f"{where} is not valid JSON: {error}. Correct it, or set format if it is not JSON."
        ) from None


def _from_records(records: list[Any], rows: pl.Series, options: ReadOptions) -> Cells:
    kinds = set(map(type, records))
    if not kinds & {dict, list}:
        return _cells({"column_1": records}, rows, options)
    if kinds != {dict}:
        index = next(i for i, record in enumerate(records) if not isinstance(record, dict))
        raise unreadable(f"Row {rows[index]} is not an object. {_EXPECTED}")
    keys = dict.fromkeys(chain.from_iterable(records))
    limits.check_shape(len(records), len(keys))
    columns: dict[str, list[Any]] = {}
    first_spelling: dict[str, str] = {}
    for key in keys:
        values = [record.get(key) for record in records]
        first = first_spelling.setdefault(folded(key), key)
        # "Loss" in some records and "loss" in the others are one column.
        if first != key and not any(first in record and key in record for record in records):
            pairs = zip(columns[first], values, strict=True)
            columns[first] = [other if value is None else value for value, other in pairs]
        else:
            columns[key] = values
    return _cells(columns, rows, options)


def _cells(columns: dict[str, list[Any]], rows: pl.Series, options: ReadOptions) -> Cells:
    if not columns:
        raise no_rows()
    limits.check_shape(len(rows), len(columns))
    series, problems = [], {}
    for position, (name, values) in enumerate(columns.items()):
        kinds = set(map(type, values)) - {type(None)}
        if kinds & {dict, list}:
            index = next(i for i, value in enumerate(values) if isinstance(value, dict | list))
            problems[position] = (
                f"Row {rows[index]}, column {name!r} holds a list or an object. "
                "Give each value a column of its own."
            )
        series.append(_series(values, kinds, options))
    return Cells(list(columns), series, rows, problems=problems).without(options.skip_rows)


def _series(values: list[Any], kinds: set[type], options: ReadOptions) -> pl.Series:
    if kinds in ({str}, {bool}):
        return pl.Series(values)
    if kinds <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Int64 if kinds == {int} else pl.Float64, strict=False)
        if numbers.null_count() == values.count(None):
            return numbers
    text = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    floats = pl.Series([v if isinstance(v, float) else None for v in values], dtype=pl.Float64)
    return numerals.spell(floats, options.decimal).fill_null(pl.Series(text, dtype=pl.String))
