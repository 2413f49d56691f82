"""Dialects, encodings and layouts of text files."""

import pytest

from tests.support.files import codes, read, refusal, values

CLEAN = "site,loss\nZürich,1234.5\nKöln,20.25\nLyon,-3\n"
TABLE = {"site": ["Zürich", "Köln", "Lyon"], "loss": [1234.5, 20.25, -3.0]}
TWINS = {
    "semicolons": "site;loss\nZürich;1.234,5\nKöln;20,25\nLyon;-3\n",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Losses, by site\n\n" + CLEAN,
    "title without a gap": "Losses\n" + CLEAN,
    "title with a comma": "Claims report, Acme Ltd\n" + CLEAN,
    "title with many commas": "Losses, by site, gross, in euros, unaudited\n\n" + CLEAN,
    "export details": "Exported:,2024-01-01\nRows:,3\n\n" + CLEAN,
    "details": "Year,2024\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n \n,\n"),
    "footnote": CLEAN + "\nSource: our books\n",
    "spaces": CLEAN.replace(",", " , ").replace("Köln", ' "Köln"'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1251.75\n",
}


@pytest.mark.parametrize("name", TWINS)
def test_a_file_reads_as_its_clean_twin(name):
    assert values(TWINS[name]) == TABLE


def test_a_clean_file_has_no_warnings_and_every_guess_has_one():
    assert codes(CLEAN) == []
    assert codes(TWINS["title"]) == ["title_skipped"]
    assert codes(TWINS["footnote"]) == ["footnote_skipped"]
    assert codes(TWINS["cp1252"]) == ["encoding_guessed"]
    assert codes("1\n2\n") == ["no_header"]


@pytest.mark.parametrize("end", ["\x1a", "\0", "\0" * 512])
def test_padding_and_control_characters_do_not_make_a_file_binary(end):
    assert values(f"note,x\n\x1b[31mred,1\n{end}") == {"note": ["\x1b[31mred"], "x": [1]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file_decides_its_encoding(encoding):
    content = ("site,x\n" + "Lyon,1\n" * 200_000 + "Liège,2\n").encode(encoding)
    assert values(content)["site"][-1] == "Liège"


def test_chinese_is_recognised_and_any_encoding_can_be_named():
    chinese = "城市,损失\n北京,1.5\n上海,2\n".encode("gb18030")
    assert values(chinese) == {"城市": ["北京", "上海"], "损失": [1.5, 2]}
    assert values("город\nМосква\n".encode("cp1251"), encoding="cp1251") == {"город": ["Москва"]}
    assert "not valid ascii" in refusal(CLEAN, encoding="ascii")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("loss\n1,5\n2,25\n", {"loss": [1.5, 2.25]}),
        ("loss\n1,5\n2\n3,5\nNA\n", {"loss": [1.5, 2, 3.5, None]}),
        ("loss\n" + "2\n" * 2000 + "1,5\n", {"loss": [2] * 2000 + [1.5]}),
        ("loss\n1,234.5\n2,000.25\n", {"loss": [1234.5, 2000.25]}),
        ("Losses, 2024\nloss\n1,5\n2,5\n", {"loss": [1.5, 2.5]}),
        ("Daily losses\nloss\n1.5\n2.5\n", {"loss": [1.5, 2.5]}),
        ('Losses\n""\nloss\n1.5\n2.5\n', {"loss": [1.5, 2.5]}),
        ("Losses\r\r\nloss\r\r\n1.5\r\r\n2.5\r\r\n", {"loss": [1.5, 2.5]}),
        ("NA\n1.5\n2.5\n", {"column_1": [None, 1.5, 2.5]}),
        ("9.5,\n1.5,4\n2.5,7\n", {"column_1": [9.5, 1.5, 2.5], "column_2": [None, 4, 7]}),
        ("1990,1995,2000\n5,9,2\n7,3,1\n", {"1990": [5, 7], "1995": [9, 3], "2000": [2, 1]}),
        ("a, b\n1, 5\n2, 5\n", {"a": [1, 2], "b": [5, 5]}),
        ("1,5\n2\n3,5\n", {"column_1": [1.5, 2, 3.5]}),
        ("1.5\n2.5\n", {"column_1": [1.5, 2.5]}),
        ('loss\n1.5\n""\n\n2.5\n', {"loss": [1.5, None, 2.5]}),
        ("7", {"column_1": [7]}),
        ("a,b\n1,5\n2,5\n", {"a": [1, 2], "b": [5, 5]}),
        ("1,5;2,5\n3,5;4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("A,1.5\nB,2.5\n", {"column_1": ["A", "B"], "column_2": [1.5, 2.5]}),
        ("site,2023,2024\nA,5,9\nB,7,3\n", {"site": ["A", "B"], "2023": [5, 7], "2024": [9, 3]}),
        (",loss\n0,1.5\n1,2.5\n", {"column_1": [0, 1], "loss": [1.5, 2.5]}),
        ("tags,loss\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "loss": [1, 2]}),
        ('part,n\n5" pipe,1\n6" pipe,2\n', {"part": ['5" pipe', '6" pipe'], "n": [1, 2]}),
        ('note,n\n"a\nb, ""c""",1\nd,2\n', {"note": ['a\nb, "c"', "d"], "n": [1, 2]}),
        ("x^2\n1\n4\n", {"x^2": [1, 4]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("*,^a$,*\n1,5,3\n", {"*": [1], "^a$": [5], "*_3": [3]}),
    ],
)
def test_headers_and_commas_are_told_apart(content, expected):
    assert values(content) == expected


@pytest.mark.parametrize(
    "content", ["1,5\n2,5\n", "loss, EUR\n1,5\n2\n3,5\n", "loss, EUR\n1,5\n2,25\n"]
)
def test_commas_that_may_be_either_need_the_delimiter(content):
    assert "delimiter=none" in refusal(content)
    assert read(content, delimiter="none").frame.to_series()[0] == 1.5
    assert read(content, delimiter=",").frame.row(0) == (1, 5)


@pytest.mark.parametrize("n", [1, 3000])
def test_a_value_cut_in_two_is_refused(n):
    assert f"Row {n + 2} has more cells" in refusal("site,loss\n" + "A,2.5\n" * n + "B,1,234.5\n")


def test_a_remark_does_not_make_decimal_commas_a_delimiter():
    assert "delimiter=none" in refusal("1,5\n2,5\n3,5\nTotal: 7,5\n")
    assert values("1,5\n2,7\n3,4.5\n")["column_2"] == [5, 7, 4.5]


def test_a_row_that_lacks_a_cell_is_pointed_out():
    assert codes("a,b,c\n1,5,9\n2,7,\n3,4,8\n") == []
    assert "row 3" in read("a,b,c\n1,5,9\n2,7\n3,4,\n").warnings[0].message


def test_an_open_quote_is_refused_rather_than_swallowing_rows():
    assert "Row 3 opens a quote" in refusal('site,loss\nA,1\n"B,2\nC,900\n')


@pytest.mark.parametrize("cell", ["oops", "about 5", "#DIV/0!", "(EUR)"])
def test_a_bad_first_cell_is_not_taken_for_the_header(cell):
    assert "Row 2, column 'loss'" in refusal(f"loss\n{cell}\n1.5\n2.5\n3.5\n", "loss")


def test_rows_are_numbered_as_in_the_file():
    content = "Report\n\nsite,loss\nname,EUR\n\nA,1.5\nB,2.5\n"
    assert "skip_rows=4" in refusal(content, "loss")
    assert values(content, skip_rows=[4])["loss"] == [1.5, 2.5]
    assert list(values(content, header_row=4)) == ["name", "EUR"]
    assert values("a\nb\n", header_row=0) == {"column_1": ["a", "b"]}


def test_names_are_found_whatever_their_case_and_spacing():
    assert read(" Gross  LOSS ,x\n1,2\n").column("gross loss").to_list() == [1]


@pytest.mark.parametrize("content", ["", "\n\n", "a,b\n", "loss\n", ",,\n", "[]", "{}"])
def test_a_file_without_data_is_refused(content):
    assert "no rows" in refusal(content)
