import csv
import io
from datetime import UTC

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from app.datasets.export import to_csv
from tests.support.files import read

AWKWARD = ["=1+1", "-x", "-1.5", "@a", "'=a", "'s", "NA", "None", "007", "1", "1,5", "true", " a"]
AWKWARD += ["", "a;b", "a|b", "a\tb", 'say "hi"', "a\nb", "2024-01-31", "#REF!", "北京", "x"]
NAMES = ["x", "y z", "*", "^a$", "=1+1", "2024", "1.5", "'q", "a;b", "a,b", "NA", "true", "<b>"]
KINDS = [
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from([1.234, 12.345]),
    st.booleans(),
    st.dates().filter(lambda day: day.year > 99),
    st.datetimes(timezones=st.just(UTC)).filter(lambda time: time.year > 99),
    st.sampled_from(AWKWARD),
    st.sampled_from(AWKWARD),
]


@st.composite
def tables(draw):
    height, columns = draw(st.integers(0, 5)), {}
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True)):
        kind = draw(st.sampled_from(KINDS))
        cells = [draw(kind), *(draw(st.none() | kind) for _ in range(height))]
        columns[name] = draw(st.permutations(cells))
    return pl.DataFrame(columns)


@given(tables())
def test_a_download_uploads_as_the_same_table(table):
    again = read(to_csv(table), totals="keep").frame
    assert again.schema == table.schema
    assert again.rows() == table.rows()


def test_a_spoilt_column_is_still_spoilt_after_a_download():
    table = read("x\n-1.5\n-2.5\n-\n-4.5\n")
    again = read(to_csv(table.frame))
    assert_frame_equal(again.frame, table.frame)
    assert again.columns[0].problem.startswith("Row 4")


def test_nothing_in_a_download_is_a_formula():
    table = pl.DataFrame({"=name": ["=1+1", "+a", "-a", "@a", "plain"], "n": [-1] * 5})
    rows = list(csv.reader(io.StringIO(to_csv(table).decode())))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'+a", "'-a", "'@a", "plain"]
    assert rows[1][1] == "-1"
