import csv
import io
import json
import sqlite3
import uuid
from xml.etree import ElementTree

import numpy as np
import polars as pl
import psycopg
import pytest

from app.datasets.samples import loans
from app.features.scorecards import SCORECARDS

LOANS = {"dataset": "sample:loans", "target": "defaulted"}
SUBSCALES = SCORECARDS.examples["Subscales"]["subscales"]
APPLICANTS = loans.frame(50, seed=5)
ROW = APPLICANTS.row(0, named=True)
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


def score(client, card, rows, **options):
    response = client.post(f"/v1/scorecards/{card}/scores", json={"rows": rows, **options})
    assert response.status_code == 200, response.text
    return response.json()["scores"]


def refusal(response):
    assert response.status_code == (404 if "'none'" in response.text else 422), response.text
    return response.json()["detail"]


def download(client, dataset):
    return pl.read_parquet(client.get(f"/v1/datasets/{dataset}/download?format=parquet").content)


@pytest.fixture(scope="module")
def card(shared_stack):
    return shared_stack("embedded").client.run("scorecards", LOANS)["id"]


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


def test_a_worker_fits_a_card_that_scores_alike_every_way(client):
    job = client.run("scorecards", {**LOANS, "model": "woe", "selection": "lasso"})
    rows, loss = APPLICANTS.to_dicts(), {"exposure": "amount", "loss_given_default": 0.5}
    batch = score(client, job["id"], rows, **loss)
    assert score(client, job["id"], rows[7:8], **loss) == batch[7:8]
    request = {
        "url": f"/v1/scorecards/{job['id']}/dataset-scores",
        "json": {"dataset": client.upload(APPLICANTS), "keep": ["age"], **loss},
        "headers": {"Idempotency-Key": uuid.uuid4().hex},
    }
    stored = client.post(**request).json()
    assert client.post(**request).json() == stored
    table = download(client, stored["dataset"])
    for name in ("probability", "points", "expected_loss"):
        assert table[name].to_list() == [own[name] for own in batch]
    assert table["expected_loss"].to_list() == pytest.approx(
        table["probability"] * APPLICANTS["amount"] / 2
    )
    for statement, own in zip(table["reason_1"], batch, strict=True):
        assert (
            own["reasons"][0]["message"].startswith(statement) if statement else not own["reasons"]
        )
    assert client.delete(job["links"]["self"]).status_code == 204
    assert client.post(f"/v1/scorecards/{job['id']}/scores", json={"rows": rows}).status_code == 404


def test_a_score_explains_itself(embedded, card):
    risky = ROW | {"utilisation": 0.95, "home": "boat"}
    (answer,) = score(embedded, card, [risky])
    view = answer["linearised"]
    assert view["base"] + sum(view["contributions"].values()) == pytest.approx(
        view["raw"], abs=1e-14
    )
    assert answer["reasons"][0]["message"].startswith("utilisation is 0.")
    assert answer["unseen"] == ["home"]
    page = embedded.post(f"/v1/scorecards/{card}/explanation", json={"row": risky}).text
    assert f"{answer['probability']:.2%}" in page


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"rows": [ROW, {n.replace("income", "incme"): v for n, v in ROW.items()}]},
            "rows[1] has no 'income'",
        ),
        ({"rows": [ROW | {"income": "1,5"}]}, "finite number for 'income'"),
        ({"rows": [ROW | {"income": True}]}, "finite number for 'income'"),
        ({"rows": [ROW | {"home": 1.5}]}, "text for 'home'"),
        ({"rows": [ROW | {"age": [1]}]}, "age"),
        ({"rows": []}, "rows"),
        ({"exposure": 5}, "loss_given_default"),
        ({"exposure": 5, "loss_given_default": "age"}, "'age' must be from 0 to 1"),
        ({"exposure": "size", "loss_given_default": 1}, "no 'size'"),
        ({"recalibration": {"validation": "none"}}, "validation"),
    ],
)
def test_bad_rows_are_refused(embedded, card, change, cause):
    body = {"rows": [ROW], **change}
    assert cause in refusal(embedded.post(f"/v1/scorecards/{card}/scores", json=body))


def test_names_match_whatever_their_case_but_never_by_default(embedded, card):
    shouted = {name.upper(): value for name, value in ROW.items()}
    assert score(embedded, card, [shouted]) == score(embedded, card, [ROW])
    body = {"dataset": embedded.upload(APPLICANTS.drop("age"))}
    assert "'age'" in refusal(embedded.post(f"/v1/scorecards/{card}/dataset-scores", json=body))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"target": "income"}, "good-or-bad"),
        ({"target": "home"}, "bad_value"),
        ({"target": "home", "model": "boosting"}, "bad_value"),
        ({"bad_value": 2}, "bad_value"),
        ({"features": ["age", "AGE"]}, "twice"),
        ({"features": ["defaulted"]}, "target"),
        ({"features": ["age"], "monotone": {"income": "increasing"}}, "not among the features"),
        ({"monotone": {"home": "increasing"}}, "text values"),
        ({"special_values": {"age": ["none"]}}, "number values"),
        ({"weights": "income"}, "0 or more"),
        ({"counts": "amount"}, "whole number"),
        ({"mixture": "hedge"}, "subscales"),
        ({"subscales": {"a": ["age"], "b": ["age"]}}, "twice"),
        ({"update": "none"}, "update"),
    ],
)
def test_bad_specs_are_refused(embedded, change, cause):
    assert cause in refusal(embedded.post("/v1/scorecards", json=LOANS | change))


def test_counts_stand_for_rows_and_identifiers_are_left_out(embedded):
    table = pl.DataFrame({"x": [1, 1, 2, 2], "y": ["good", "bad"] * 2, "n": [180, 20, 120, 80]})
    spec = {"target": "y", "holdout": 0, "penalty": 0}
    job = embedded.run("scorecards", {**spec, "dataset": embedded.upload(table), "counts": "n"})
    found = [own["probability"] for own in score(embedded, job["id"], [{"x": 1}, {"x": 2}])]
    assert found == pytest.approx([0.1, 0.4])
    rows = table[np.repeat(range(4), table["n"])].drop("n").with_row_index()
    rows = rows.with_columns(key=pl.format("k{}", "index"), LoanID=9000 - 7 * pl.col("index"))
    twin = embedded.run("scorecards", {**spec, "dataset": embedded.upload(rows)})
    assert twin["result"]["card"] == job["result"]["card"]
    assert "'index', 'key', 'LoanID'" in twin["warnings"][0]["message"]


def test_a_hedge_update_makes_a_new_card_explained_by_subscale(embedded):
    first = embedded.run("scorecards", {**LOANS, "subscales": SUBSCALES, "mixture": "hedge"})
    later = {"dataset": "sample:loans_later", "target": "defaulted", "update": first["id"]}
    second = embedded.run("scorecards", later)
    old, new = (job["result"]["card"] for job in (first, second))
    assert old["tables"] == new["tables"]
    assert old["mixture"]["weights"] != new["mixture"]["weights"]
    (answer,) = score(embedded, second["id"], [ROW])
    subscales, base = answer["subscales"], answer["linearised"]["base"]
    assert {own["name"]: list(own["contributions"]) for own in subscales} == SUBSCALES
    assert base + sum(own["contribution"] for own in subscales) == pytest.approx(
        answer["probability"]
    )


@pytest.mark.parametrize(
    "variant",
    [{}, {"model": "nnlr"}]
    + [
        {"subscales": {"'; --": ["*"]}, "mixture": mixture}
        for mixture in ("logistic", "centred", "hedge")
    ],
    ids=lambda variant: variant.get("mixture") or variant.get("model", "additive"),
)
def test_the_sql_gives_the_same_points(stack, variant):
    client, table = stack.client, odd_table()
    spec = {"dataset": client.upload(table), "target": "bad", "special_values": {"*": [-999]}}
    card = client.run("scorecards", {**spec, "features": table.columns[:3], **variant})["id"]
    rows = [row[:3] for row in table.head(300).rows()] + [("new", 1e9, None), (None, -1e9, True)]
    expected = score(client, card, [dict(zip(table.columns, row, strict=False)) for row in rows])
    query = client.get(f"/v1/scorecards/{card}/export", params={"format": "sql", "table": 'my "t"'})
    url = stack.settings.get("database_url")
    connection = psycopg.connect(url) if url else sqlite3.connect(":memory:")
    columns = '"=a ""b"" <i>" TEXT, "*" DOUBLE PRECISION, "^flag$" BOOLEAN'
    connection.execute(f'CREATE TEMPORARY TABLE "my ""t""" ({columns})')
    places = ", ".join(["%s" if url else "?"] * 3)
    connection.cursor().executemany(f'INSERT INTO "my ""t""" VALUES ({places})', rows)
    found = [row[-1] for row in connection.execute(query.text)]
    connection.close()
    assert found == pytest.approx([own["points"] for own in expected], abs=1e-9)


def test_the_csv_alone_reproduces_the_points(embedded, card):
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
    assert found == pytest.approx([own["points"] for own in score(embedded, card, rows)])
    assert [float(rule["value"]) for rule in table if rule["kind"] == "scaling"] == [20, 600, 50]


def test_odd_names_stay_text_in_the_report_and_exports(embedded):
    job = embedded.run("scorecards", {"dataset": embedded.upload(odd_table()), "target": "bad"})
    page = embedded.get(job["links"]["report"]).text
    assert "<i>" not in page and "<b>" not in page and "住宅" in page
    plot = ElementTree.fromstring(embedded.get(f"{job['links']['self']}/plots/waterfall.svg").text)
    assert '=a "b" <i> is' in "".join(plot.itertext())
    cells = csv.reader(io.StringIO(embedded.get(f"{job['links']['self']}/export?format=csv").text))
    assert not any(cell.startswith("=") for row in cells for cell in row)


def test_a_long_dataset_is_scored_in_order(embedded, card):
    table = pl.concat([APPLICANTS] * 1500 + [APPLICANTS.head(1).with_columns(home=pl.lit("boat"))])
    body = {"dataset": embedded.upload(table), "contributions": True}
    stored = embedded.post(f"/v1/scorecards/{card}/dataset-scores", json=body).json()
    found, expected = (
        download(embedded, stored["dataset"]),
        score(embedded, card, table[-51:].to_dicts()),
    )
    assert found["points"][-51:].to_list() == [own["points"] for own in expected]
    assert found["contribution:home"][-1] == expected[-1]["linearised"]["contributions"]["home"]
    assert found["unseen"].arg_true().to_list() == [75_000]
    assert stored["warnings"][0]["code"] == "unseen_values"


def test_copied_rows_cannot_flatter_the_holdout(embedded):
    plain, copied = (
        embedded.run("scorecards", LOANS | {"dataset": embedded.upload(pl.concat(tables))})
        for tables in ([loans.frame(600)], [loans.frame(600)] * 6)
    )
    assert copied["result"]["holdout"] == plain["result"]["holdout"]
    assert copied["warnings"][0]["code"] == "copied_rows"
