"""Workbooks, JSON and Parquet."""

import gzip
import io
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from app.datasets import limits
from tests.support.files import codes, parquet, read, refusal, values, workbook


def test_a_workbook_keeps_every_digit():
    numbers = [0.1234567890123456, 1e-12, 1.234, 1.5e20]
    rows = [[x, date(2024, 1, 2), True, "007", 3] for x in numbers]
    content = workbook(data=[["Title"], [], ["x", "day", "ok", "code", "n"], *rows])
    assert values(content)["x"] == values(content, decimal="comma")["x"] == numbers
    assert read(content).frame.row(0)[1:] == (date(2024, 1, 2), True, "007", 3)


def test_the_sheet_with_the_numbers_is_chosen_unless_one_is_named():
    content = workbook(Notes=[["About"], ["Our losses"], ["By us"]], Data=[["x"], [1], [2]])
    assert values(content) == {"x": [1, 2]}
    assert codes(content) == ["sheet_chosen"]
    assert list(values(content, sheet="notes")) == ["About"]
    assert "'Notes', 'Data'" in refusal(content, sheet="Other")


@pytest.mark.parametrize("cell", [("=1/0", "#DIV/0!"), ("=A1", ""), ("=A1", 0), "oops", "1,5"])
@pytest.mark.parametrize("n", [3, 1200])
def test_a_bad_cell_in_a_workbook_is_never_just_missing(cell, n):
    content = workbook(data=[[], [None, "x"], *([None, i + 1.234] for i in range(n)), [None, cell]])
    assert f"Row {n + 3}, column 'x'" in refusal(content, "x")


def edited(content, old, new):
    """A workbook as another program would have written it."""
    source, file = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!"])
def test_a_newer_error_spoils_its_own_column_only(error):
    content = workbook(data=[["x", "y"], [1.5, 1], [("=1/0", "#REF!"), 2], [2.5, 3]], other=[[1]])
    content = edited(content, b"#REF!", error.encode())
    assert f"Row 3, column 'x': '{error}'" in refusal(content, "x")
    assert read(content).column("y").to_list() == [1, 2, 3]


def test_a_result_of_zero_counts_once_the_workbook_has_been_calculated():
    content = workbook(data=[["x"], [1.5], [("=A2-A2", 0)], [("=2*A2", 3)]])
    assert "recalculate the workbook" in refusal(content, "x")
    assert values(edited(content, b'fullCalcOnLoad="1"', b"")) == {"x": [1.5, 0, 3]}


@pytest.mark.parametrize("style", ["[h]:mm", "[mm]:ss", 46])
@pytest.mark.parametrize("date_1904", [False, True])
def test_elapsed_time_in_a_workbook_is_seconds(style, date_1904):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"date_1904": date_1904}) as book:
        days = ["outage", 1.5, 0.25, None, -0.5, 1000, 1 / 86_400]
        book.add_worksheet().write_column(0, 0, days, book.add_format({"num_format": style}))
        book.add_chartsheet().set_chart(chart := book.add_chart({"type": "line"}))
        chart.add_series({"values": "=Sheet1!$A$2:$A$3"})
    assert values(file.getvalue()) == {"outage": [129_600, 21_600, -43_200, 86_400_000, 1]}


def test_a_file_may_be_packed_with_gzip():
    assert values(gzip.compress(b"x\n1\n") + gzip.compress(b"2\n")) == {"x": [1, 2]}


@pytest.mark.parametrize(
    "content",
    [
        '[{"x": 1, "s": "a"}, {"s": "b", "x": 2.5}, {"s": "c"}]',
        '{"x": 1, "s": "a"}\r\n\r\n{"x": 2.5, "s": "b"}\n{"x": NaN, "s": "c"}',
        '{"n": 3, "data": [{"x": "1", "s": "a"}, {"x": 2.5, "s": "b"}, {"x": "NA", "s": "c"}]}',
        '{"x": [1, 2.5, null], "s": ["a", "b", "c"]}',
        '[{"x": 1, "s": "a"}, {"X ": 2.5, "s": "b"}, {"s": "c"}]'.encode("utf-16"),
    ],
)
def test_json_in_its_usual_shapes(content):
    assert values(content) == {"x": [1, 2.5, None], "s": ["a", "b", "c"]}


@pytest.mark.parametrize("cell", ["true", '"1,5"', "[1]", '{"a": 1}', "Infinity", "9" * 400])
def test_a_json_value_of_another_kind_is_named(cell):
    assert "Row 3, column 'x'" in refusal(f'[{{"x": 1.234}}, {{"x": 2.345}}, {{"x": {cell}}}]', "x")


def test_broken_json_says_where():
    assert "Row 3 is not valid JSON" in refusal('{"x": 1}\n{"x": 2}\n{"x": \n')
    assert "Row 2 is not an object" in refusal('[{"x": 1}, 2]')
    assert values("[1.5, null]") == {"column_1": [1.5, None]}
    assert values("[mm],x\n1,2\n") == {"[mm]": [1], "x": [2]}


def test_parquet_types_become_plain():
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    columns = {
        "*": pl.Series([1], dtype=pl.UInt8),
        "huge": pl.Series([2**63], dtype=pl.UInt64),
        "nan": pl.Series([float("nan")], dtype=pl.Float32),
        "money": [Decimal("1.25")],
        "span": [timedelta(minutes=1.5)],
        "kind": pl.Series(["NA"], dtype=pl.Categorical),
        "code": ["1"],
        "at": pl.Series([noon]).dt.convert_time_zone("Asia/Tokyo"),
    }
    frame = read(parquet(columns)).frame
    assert frame.row(0) == (1, 2.0**63, None, 1.25, 90, "NA", "1", noon)
    assert set(frame.dtypes) == {pl.Int64(), pl.Float64(), pl.String(), pl.Datetime("us", "UTC")}


def test_parquet_types_that_polars_lacks():
    """pyarrow wrote one row: `at` is 0 in the zone +05:30, and `wide` is a decimal256(76, 38)."""
    content = Path(__file__).with_name("arrow_types.parquet").read_bytes()
    assert read(content).column("at").to_list() == [datetime(1970, 1, 1, tzinfo=UTC)]
    assert "over 38 digits" in refusal(content, "wide")


def test_parquet_columns_that_cannot_be_used_are_named():
    days = pl.Series([0, 2**31 - 1], dtype=pl.Int32).cast(pl.Date)
    content = parquet({"x": [1.0, float("-inf")], "nested": [[1], [2]], "day": days})
    assert "Row 2, column 'day'" in refusal(content, "day")
    assert "Row 2, column 'x'" in refusal(content, "x")
    assert "lists" in refusal(content, "nested")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (parquet({"x": [1]})[:-9], "damaged"),
        (workbook(data=[["x"], [1]])[:-99], "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as xlsx"),
        (gzip.compress(b"x\n1\n", mtime=0)[:-4], "gzip file is damaged"),
        (gzip.compress(b"1\n" * 2**20, mtime=0), "unpacks to more than 1 MiB"),
        ("x\n1\n".encode("utf-16-le"), "encoding=utf-16-le"),
        (bytes(range(256)), "If it is text"),
        ("[" * 100_000, "nested"),
        ("1," * 1_000_000, "more than 10,000 columns"),
        ("x," * 10_000 + "x\n1\n", "10,001 columns"),
        ("x," * 5000 + "x\n" + "x,1\n" * 50_000, "cells"),
        (str([{f"{i}": 1} for i in range(10_001)]).replace("'", '"'), "10,001 columns"),
        (parquet({"x": pl.repeat("x" * 2**20, 1, eager=True).gather([0] * 8)}), "unpacks"),
        (parquet({"x": range(100_001)}), "100,001 rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_table_or_too_large_is_refused(content, cause, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", 2**20)
    monkeypatch.setattr(limits, "MAX_ROWS", 100_000)
    assert cause in refusal(content)


def test_a_workbook_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", 2**20)
    file = io.BytesIO(workbook(data=[["x"], [1]]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * 2**21)
    assert "unpacks to 2 MiB" in refusal(file.getvalue())
