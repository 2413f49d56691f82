"""Where each column of each row group lies in a Parquet file, which Polars does not tell.

The footer is a `FileMetaData` of parquet.thrift, in Thrift's compact protocol. Only the service's
own files come here.
"""

import io
from typing import Any, NamedTuple

import numpy as np

from app.risk.core import Ints

# Numbers of fields in parquet.thrift.
_ROW_GROUPS, _COLUMNS, _NUM_ROWS, _META_DATA = 4, 1, 3, 3
_UNCOMPRESSED_SIZE, _COMPRESSED_SIZE, _DATA_OFFSET, _DICTIONARY_OFFSET = 6, 7, 9, 11
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = *range(1, 10), 12


class Layout(NamedTuple):
    """The byte counts are by row group and column."""

    n_rows: Ints
    starts: Ints
    stops: Ints
    unpacked: Ints


def read_layout(footer: bytes) -> Layout:
    groups = _value(io.BytesIO(footer), _STRUCT)[_ROW_GROUPS]
    spans = np.array([[_span(column[_META_DATA]) for column in own[_COLUMNS]] for own in groups])
    return Layout(np.array([own[_NUM_ROWS] for own in groups]), *np.moveaxis(spans, -1, 0))


def _span(chunk: dict[int, int]) -> tuple[int, int, int]:
    start = chunk.get(_DICTIONARY_OFFSET) or chunk[_DATA_OFFSET]
    return start, start + chunk[_COMPRESSED_SIZE], chunk[_UNCOMPRESSED_SIZE]


def _value(source: io.BytesIO, kind: int) -> Any:
    """Whole numbers, lists and structs; anything else is skipped."""
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(source)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _STRUCT:
        fields, number = {}, 0
        while header := source.read(1)[0]:
            step, kind = divmod(header, 16)
            number = number + step if step else _value(source, _I16)
            # A field's header holds a boolean's value too.
            fields[number] = None if kind in (_TRUE, _FALSE) else _value(source, kind)
        return fields
    if kind == _LIST:
        count, kind = divmod(source.read(1)[0], 16)
        return [_value(source, kind) for _ in range(_varint(source) if count == 15 else count)]
    source.seek(_varint(source) if kind == _BINARY else 8 if kind == _DOUBLE else 1, io.SEEK_CUR)
    return None


def _varint(source: io.BytesIO) -> int:
    value = shift = 0
    while (byte := source.read(1)[0]) > 127:
        value, shift = value | (byte - 128) << shift, shift + 7
    return value | byte << shift
