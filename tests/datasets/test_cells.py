"""Numbers, dates, categories and totals."""

from datetime import UTC, date, datetime

import pytest

from tests.support.files import codes, read, refusal, values


def column(*cells, delimiter=";"):
    return f"x{delimiter}site\n" + "".join(f"{cell}{delimiter}a\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "12.000"], [1234.5, 12000]),
        (["1,234.5", "12,000"], [1234.5, 12000]),
        (["1\u00a0234,5", "1 000 000"], [1234.5, 1e6]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["−1.5", "(2.5)", "3.5-", "１２"], [-1.5, -2.5, -3.5, 12]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["1,1 %", "50%"], [0.011, 0.5]),
        (["1,5E-3", "2"], [0.0015, 2]),
        (["1e308", "1e-320", "0.30000000000000004"], [1e308, 1e-320, 0.30000000000000004]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1", "NA", "N/A", "null", "", "NaN", "None"], [1] + [None] * 6),
        (["1"] * 30_000 + ["2.6"], [1] * 30_000 + [2.6]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["007", "120"], ["007", "120"]),
        (["1", "2", "3+"], ["1", "2", "3+"]),
        (["None", "Attached", "NA", " null "], ["None", "Attached", None, None]),
        (["EU", "NA", "APAC", "N/A"], ["EU", "NA", "APAC", None]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    ],
)
def test_cells_are_read_as_meant(cells, expected):
    assert values(column(*cells))["x"] == expected


@pytest.mark.parametrize(
    "cell", ["#DIV/0!", "#N/A", "inf", "1e999", "-", "about 5", "<0.1", "1,5", "10²", "5%", "1.2.3"]
)
def test_a_spoilt_cell_bars_its_column_alone(cell):
    content = column("1.5", "2.25", cell, "7.5")
    table = read(content)
    assert "Row 4, column 'x'" in table.columns[0].problem
    assert [warning.message for warning in table.warnings] == [table.columns[0].problem]
    assert table.columns[1].problem is None
    assert values(content, missing=[cell])["x"] == [1.5, 2.25, None, 7.5]
    assert values(content, text=["X"])["x"][2] == cell


def test_a_late_spoilt_cell_is_found():
    assert "Row 5002," in refusal(column(*range(5000), "oops", 1, 2), "x")


def test_two_currencies_are_not_one_measure():
    assert "Row 2" in refusal(column("$1.5", "€2.5"), "x")


def test_asking_text_for_numbers_names_the_first_cell_that_is_none():
    assert "Row 4, column 'x': '3+'" in refusal(column(1, 2, "3+"), "x")
    assert "numbers=x" in refusal(column(12, "07"), "x")
    assert values(column(12, "07"), numbers=["x"])["x"] == [12, 7]


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_a_number_that_reads_two_ways_needs_the_decimal_mark(cell, point, comma):
    content = column(5, cell)
    assert "Row 3, column 'x'" in refusal(content, "x")
    assert "decimal=comma" in refusal(content, "x")
    assert values(content, decimal="point")["x"] == [5, point]
    assert values(content, decimal="comma")["x"] == [5, comma]


def test_the_rest_of_the_file_settles_the_decimal_mark():
    assert values(column("1.234", delimiter=","))["x"] == [1.234]
    assert codes("x\n1.234\n2.345\n") == ["decimal_mark"]
    assert "decimal=comma" in refusal("x\n1.234\n850\n12.000\n", "x")
    assert values("x;y\n1.234;0,5\n")["x"] == [1234]
    assert codes("x;y\n1.234;0,5\n") == ["decimal_mark"]
    assert "decimal=point" in refusal('x,y\n48.137,"1,2"\n', "x")


def test_a_number_can_stand_for_missing():
    assert values(column("1.5", "-999", "-999.0"), missing=["-999"])["x"] == [1.5, None, None]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "1/31/24"),
        *("31 Jan 2024", "31-JAN-24", "January 31, 2024", "31JAN2024", "2024年1月31日"),
        *("31st January 2024", "Jan 31st, 2024", "Wed, 31 Jan 2024", "Wednesday 31/01/2024"),
    ],
)
def test_dates_in_their_usual_spellings(cell):
    assert values(column(cell, "NA"))["x"] == [date(2024, 1, 31), None]


def test_long_columns_are_checked_to_their_end():
    content = "day,n,x\n" + "2024-01-31,1,1.5\n" * 100_000
    assert read(content + "5 Sept 2024,2.6,NA\n").frame.row(-1) == (date(2024, 9, 5), 2.6, None)
    day, n, x = read(content + "2024-02-30,07,1.5.1\n").columns
    assert all("Row 100002," in text for text in (day.problem, n.why_text, x.problem))


def test_times_keep_their_meaning():
    local = values(column("2024-01-31", "2024-01-31T13:05:01.5", "1/31/2024 1:05 PM"))["x"]
    assert [time.isoformat()[11:] for time in local] == ["00:00:00", "13:05:01.500000", "13:05:00"]
    zoned = ["2024-01-31T12:00:00Z", "2024-01-31 13:00+01:00", "2024-01-31 12:00:00 UTC"]
    zoned.append("Wed, 31 Jan 2024 12:00:00 GMT")
    assert values(column(*zoned))["x"] == [datetime(2024, 1, 31, 12, tzinfo=UTC)] * 4
    assert "Row 3" in refusal(column("2024-01-31T12:00Z", "2024-01-31T12:00"), "x")


def test_a_date_that_reads_two_ways_needs_the_order():
    content = column("01/01/2024", "01/02/2024")
    assert "Row 3, column 'x'" in refusal(content, "x")
    assert "date_order=mdy" in refusal(content, "x")
    assert values(content, date_order="mdy")["x"][1] == date(2024, 1, 2)
    assert values(column("01/02/2024", "13/02/2024"))["x"][0] == date(2024, 2, 1)
    assert "Row 3" in refusal(column("13/02/2024", "02/13/2024"), "x")


ROWS = "a,1.5\nb,2.25\nc,10\nd,4\n"


@pytest.mark.parametrize(
    "body",
    [
        *(
            f"{ROWS}{label},17.75\n"
            for label in ("Total", "TOTAL:", "Summe", "合计", "", "All sites")
        ),
        f"{ROWS}\nTotal,17.8\nAverage,4.44\n",
        f"Total,17.75\n{ROWS}",
        "a,1.5\nb,2.25\n,3.75\nc,10\nd,4\n,14\n,17.75\n",
        "a,1.5\nTotal,1.5\nb,2.25\nc,10\nd,4\nTotal,16.25\n",
        "a,1.5\nb,2.25\nNorth total,3.75\nc,10\nd,4\nSouth total,14\nGrand Total,17.75\n",
    ],
)
def test_totals_are_left_out(body):
    assert values("site,loss\n" + body)["loss"] == [1.5, 2.25, 10, 4]
    assert codes("site,loss\n" + body) == ["totals_skipped"]
    assert max(values("site,loss\n" + body, totals="keep")["loss"]) > 16


@pytest.mark.parametrize(
    "content",
    [
        f"site,loss\n{ROWS}Total,99\n",
        f"site,loss\n{ROWS}Total for 2024,19.5\n",
        f"site,loss\n{ROWS}Yhteensä,17.75\n",
        "loss\n1.5\n2.25\n10\n4\n17.75\n",
    ],
)
def test_a_row_that_may_be_a_total_needs_a_decision(content):
    assert "skip_rows=6" in refusal(content, "loss")
    assert values(content, skip_rows=[6])["loss"] == [1.5, 2.25, 10, 4]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_large_last_row_without_a_label_needs_a_decision(sign):
    rows = "site,loss\n" + "".join(f"a,{sign * (i + 0.5)}\n" for i in range(30))
    assert "skip_rows=32" in refusal(f"{rows},{sign * 400}\n", "loss")
    for last in ("", "Total SA", "Max"):
        assert len(values(f"{rows}{last},{sign * 40}\n")["loss"]) == 31


def test_a_totals_label_does_not_spoil_its_column():
    assert values("id,loss\n1,1.5\n2,2.5\nTotal,4\n") == {"id": [1, 2], "loss": [1.5, 2.5]}


@pytest.mark.parametrize("label", ["total loss", "total", "Total SA"])
def test_a_category_called_total_is_data(label):
    losses = [5, 5, 3, 90, 4, 70, 2, 60]
    rows = [f"{label if i % 2 else 'part'},2024,1,{loss}\n" for i, loss in enumerate(losses)]
    assert values("damage,year,flag,loss\n" + "".join(rows))["loss"] == losses


def test_statistics_below_the_table_are_not_observations():
    assert "skip_rows=7" in refusal(f"site,loss\n{ROWS}Total,17.75\nMax,10\n", "loss")
    assert "skip_rows=6&skip_rows=7" in refusal(f"site,loss\n{ROWS}Count,4\nMax,10\n", "loss")


@pytest.mark.parametrize("cells", [(1, 2, "?", 1), (1200, 35, "EUR", 18000)])
def test_spoilt_whole_numbers_are_not_categories(cells):
    assert "Row 4" in read(column(*cells)).columns[0].problem
