"""Whatever holds the data, the same values arrive."""

import datetime as dt
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tailgauge_client.parquet import to_parquet
from tailgauge_client.values import columns_of, plain, records_of

NOON = dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC).replace(tzinfo=None)
KINDS = [
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.text("a=é北\0"),
    st.datetimes(),
]


def read_back(table):
    return pl.read_parquet(to_parquet(columns_of(table))).fill_nan(None).to_dict(as_series=False)


@settings(max_examples=12)
@given(st.data(), st.integers(1, 20), st.sampled_from([1, 14, 20]))
def test_polars_reads_what_is_written(data, n_rows, n_columns):
    kinds = data.draw(st.lists(st.sampled_from(KINDS), min_size=3, max_size=3))
    own = [
        data.draw(st.lists(kind | st.none(), min_size=n_rows, max_size=n_rows)) for kind in kinds
    ]
    table = {f"列{place}": own[place % 3] for place in range(n_columns)}
    assert read_back(table) == table


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (np.array([1.5, np.nan], dtype=np.float32), [1.5, None]),
        (np.array([3, 200], dtype=np.uint8), [3, 200]),
        (np.array([[1], [2]]), [1, 2]),
        ([np.float32(0.5), np.int64(2), Decimal("0.25")], [0.5, 2, 0.25]),
        (np.array([True, False]), [True, False]),
        (np.array(["2024-03-01T12", "NaT"], dtype="datetime64[ns]"), [NOON, None]),
        (np.array([90], dtype="timedelta64[s]").astype("m8[ns]"), [90]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series(["007", None], dtype="category"), ["007", None]),
        (pd.Series(["NA", None], index=[5, 2]), ["NA", None]),
        (pd.Series([NOON, None]).dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"), [NOON, None]),
        (pd.to_datetime(["2024-03-01 12:00", None]), [NOON, None]),
        (pl.Series([NOON, None]), [NOON, None]),
        (pl.Series([1.0, None, float("nan")]), [1, None, None]),
    ],
)
def test_columns_keep_their_values_in_parquet_and_in_json(column, expected):
    assert read_back({"a": column}) == {"a": expected}
    sent = plain(column)
    if expected[0] == NOON:
        moment = dt.datetime.fromisoformat(sent[0])
        sent[0] = moment.replace(tzinfo=None) - (moment.utcoffset() or dt.timedelta())
    assert sent == expected


def test_a_frame_brings_its_dates_and_a_row_does_not():
    frame = pd.DataFrame({0: [1.0], "b": ["x"]}, index=pd.to_datetime([NOON]))
    assert read_back(frame) == {"date": [NOON], "0": [1], "b": ["x"]}
    assert records_of(frame) == records_of({0: 1, "b": "x"}) == [{"0": 1, "b": "x"}]


def test_columns_of_unequal_length_are_named():
    with pytest.raises(ValueError, match="'a' has 2 and 'b' has 1"):
        to_parquet({"a": [1, 2], "b": [1]})


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame])
def test_the_service_stores_the_table_as_it_was(tg, make):
    table = {"code": ["007", "NA", None, "Total"], "x": [0.1, np.nan, 0.2, 0.1 + 0.2]}
    dataset = tg.upload(make(table), name="odd", tags={"team": "a:b"})
    stored = pl.read_parquet(io.BytesIO(tg.download(dataset))).to_dict(as_series=False)
    assert stored == {**table, "x": [0.1, None, 0.2, 0.1 + 0.2]}
    assert tg.dataset(dataset.id).tags == {"team": "a:b"}
