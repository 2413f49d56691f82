import csv
import io
import json
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import polars as pl
import psycopg
import pytest

from app.datasets.samples import loans
from app.risk.credit.card import Mixture
from app.risk.credit.scoring import Scores
from app.risk.credit.sql import as_sql
from tests.support.loans import fitted, score, simulated

LOANS = {"dataset": "sample:loans", "target": "defaulted"}
APPLICANTS = loans.frame(400, seed=5).drop("defaulted")
NAMES = [
    "it's",
    "'; DROP TABLE t; --",
    "a\\",
    '"q"',
    "%s :x ?",
    "=1+1",
    "<b>$x$",
    "住宅",
    "a\nb",
    "A ",
]


def odd_table(n=1500):
    rng = np.random.default_rng(0)
    name, size, flag = rng.integers(len(NAMES), size=n), rng.normal(size=n), rng.random(n) < 0.4
    bad = rng.random(n) < 0.05 + 0.06 * name + 0.15 * flag + 0.15 * (size > 0)
    size = np.select([rng.random(n) < 0.1, rng.random(n) < 0.1], [np.nan, -999], size.round(2))
    return pl.DataFrame(
        {
            '=a "b" <i>': [NAMES[at] for at in name],
            "*": pl.Series(size, nan_to_null=True),
            "^flag$": flag,
            "bad": bad,
        }
    )


def run_sql(stack, card, columns, rows, **params):
    """The card's query on a new table of a schema, in the stack's own kind of database."""
    url = stack.settings.get("database_url")
    params["table"] = f'{"pg_temp" if url else "temp"}.my "t"'
    query = stack.client.get(f"/v1/scorecards/{card}/export", params={"format": "sql", **params})
    places = ", ".join(["%s" if url else "?"] * len(rows[0]))
    with closing(psycopg.connect(url) if url else sqlite3.connect(":memory:")) as connection:
        connection.execute(f'CREATE TEMPORARY TABLE "my ""t""" ({columns})')
        connection.cursor().executemany(f'INSERT INTO "my ""t""" VALUES ({places})', rows)
        cursor = connection.execute(query.text)
        return [
            dict(zip([own[0] for own in cursor.description], row, strict=True)) for row in cursor
        ]


def assert_alike(found, expected, field, tolerance):
    for row, own in zip(found, expected, strict=True):
        assert row["points"] == pytest.approx(own["points"], abs=tolerance, rel=0)
        assert row["probability"] == pytest.approx(own["probability"], rel=1e-12)
        reasons = [reason[field] for reason in own["reasons"]]
        assert [row[f"reason_{place}"] for place in range(1, 5)] == [*reasons, *[None] * 4][:4]


@pytest.mark.parametrize(
    "variant",
    [{}, {"model": "nnlr"}, {"model": "nnlr", "rounding": 1}]
    + [
        {"subscales": {"'; --": ["*"]}, "mixture": mixture, "rounding": rounding}
        for mixture, rounding in (("logistic", 1), ("centred", None), ("hedge", None))
    ],
    ids=lambda variant: variant.get("mixture") or variant.get("model", "additive"),
)
def test_the_sql_gives_the_same_answers(stack, variant):
    client, table = stack.client, odd_table()
    spec = {"dataset": client.upload(table), "target": "bad", "special_values": {"*": [-999]}}
    card = client.run("scorecards", {**spec, "features": table.columns[:3], **variant})["id"]
    rows = [row[:3] for row in table.head(300).rows()] + [("new", 1e9, None), (None, -1e9, True)]
    expected = score(client, card, [dict(zip(table.columns, row, strict=False)) for row in rows])
    columns = '"=a ""b"" <i>" TEXT, "*" DOUBLE PRECISION, "^flag$" BOOLEAN'
    found = run_sql(stack, card, columns, rows, reason_format="letter")
    assert_alike(found, expected, "letter", 0 if variant.get("rounding") else 1e-9)


@pytest.mark.parametrize(
    ("intercept", "weights"), [(-0.4, [1, 1]), (0.5, [3, 2]), (0, [0, 0]), (-1, [0, 2])]
)
def test_the_sql_gives_the_same_reasons_where_a_mixture_is_held_to_a_bound(intercept, weights):
    sample = simulated(1000)[0]
    card = fitted(sample, subscales={"a": ["income"], "b": ["debt", "late"]}, mixture="centred")
    mixture = Mixture(kind="centred", intercept=intercept, weights=weights)
    card, names = card.model_copy(update={"mixture": mixture}), ["income", "debt", "late"]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (income, debt, late)")
        rows = np.transpose([sample.columns[name].values for name in names]).tolist()
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        found = [row[-4:-1] for row in connection.execute(as_sql(card, ["t"], 3, "code", [""]))]
    words = [*card.reasons("code"), None]
    expected = Scores(card, sample.columns).reasons(3).ids
    assert found == [tuple(words[at] for at in own) for own in expected]


@pytest.mark.parametrize("type", ["TEXT", "REAL", "NUMERIC", "DOUBLE PRECISION"])
def test_the_sql_casts_whatever_the_column_holds(stack, type):
    """Postgres's `real` holds 0.7 as 0.69999999, and a CSV import leaves text and blanks."""
    spec = {**LOANS, "rounding": 5, "cuts": {"utilisation": [0.3, 0.7, 0.9]}}
    card = stack.client.run("scorecards", spec)["id"]
    edges = [0.3, 0.7, 0.9] + [0.7 - 0.4] * (type != "REAL")
    table = pl.concat(
        [APPLICANTS, APPLICANTS.head(len(edges)).with_columns(utilisation=np.array(edges))]
    )
    columns = ", ".join(
        f"{n} {'TEXT' if t == pl.String else type}" for n, t in table.schema.items()
    )
    text = table.cast(pl.String)
    rows = {"TEXT": text.fill_null(""), "NUMERIC": text}.get(type, table).rows()
    found = run_sql(stack, card, columns, rows, reason_format="code")
    assert_alike(found, score(stack.client, card, table.to_dicts()), "code", 0)
    assert {row["points"] % 5 for row in found} == {0}


def test_the_sql_takes_no_word_for_zero(stack):
    job = stack.client.run("scorecards", {**LOANS, "features": ["utilisation"]})
    found = run_sql(stack, job["id"], "utilisation TEXT", [("0",), ("high",), ("0,9",), ("1",)])
    assert found[0]["points"] > found[1]["points"] == found[2]["points"] == found[3]["points"]


def test_the_csv_alone_reproduces_the_points(embedded):
    card = embedded.run("scorecards", {**LOANS, "rounding": 1})["id"]
    text = embedded.get(f"/v1/scorecards/{card}/export?format=csv").text
    table = list(csv.DictReader(io.StringIO(text)))

    def applies(rule, value):
        if rule["kind"] == "range" and value is not None:
            return float(rule["lower"] or "-inf") <= value < float(rule["upper"] or "inf")
        if rule["kind"] == "categories":
            return value in json.loads(rule["categories"])
        return rule["kind"] == "base" or (rule["kind"] == "missing" and value is None)

    rows = APPLICANTS.to_dicts()
    found = [
        sum(float(r["points"]) for r in table if applies(r, row.get(r["feature"]))) for row in rows
    ]
    assert found == [own["points"] for own in score(embedded, card, rows)]
    assert [float(rule["value"]) for rule in table if rule["kind"] == "scaling"] == [20, 600, 50]


def test_odd_names_stay_text_in_the_report_and_exports(embedded):
    job = embedded.run("scorecards", {"dataset": embedded.upload(odd_table()), "target": "bad"})
    page = embedded.get(job["links"]["report"]).text
    assert "<i>" not in page and "<b>" not in page and "住宅" in page
    plot = ElementTree.fromstring(embedded.get(f"{job['links']['self']}/plots/waterfall.svg").text)
    assert '=a "b" <i> is' in "".join(plot.itertext())
    cells = csv.reader(io.StringIO(embedded.get(f"{job['links']['self']}/export?format=csv").text))
    assert not any(cell.startswith("=") for row in cells for cell in row)
