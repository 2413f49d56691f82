import polars as pl
import pytest

from app.datasets.samples import loans, loans_later

LATER = loans_later.frame()


def codes(job):
    return {warning["code"] for warning in job["warnings"]}


def validation(client, table, **options):
    spec = {"scorecard": "sample:loans", "dataset": client.upload(table), **options}
    return client.post("/v1/validations", json=spec)


def test_a_downturn_is_caught_and_recalibrated(client):
    card = client.run("scorecards", {"dataset": "sample:loans", "target": "defaulted"})["id"]
    table = loans.frame(25_000, seed=2, downturn=0.7)
    job = client.run("validations", {"scorecard": card, "dataset": client.upload(table)})
    assert {"miscalibrated", "feature_shift"} <= codes(job)
    assert job["result"]["drift"]["features"][0]["name"] == "utilisation"
    rows = LATER.to_dicts()
    for method in ("platt", "isotonic"):
        body = {"rows": rows, "recalibration": {"validation": job["id"], "method": method}}
        scores = client.post(f"/v1/scorecards/{card}/scores", json=body).json()["scores"]
        mean = sum(own["recalibrated_probability"] for own in scores) / len(rows)
        assert mean == pytest.approx(LATER["defaulted"].mean(), rel=0.1)
    report = client.get(job["links"]["report"], params={"format": "markdown"}).text
    assert "Cut-off" in report and "utilisation" in report


@pytest.mark.parametrize(
    "table",
    [LATER.drop("defaulted"), LATER.filter(defaulted=0), LATER.head(1)],
    ids=["none", "goods", "one"],
)
def test_without_both_outcomes_only_stability_is_measured(embedded, table):
    job = validation(embedded, table).json()
    assert "no_outcomes" in codes(job)
    assert job["result"]["performance"] is None
    assert "PSI" in embedded.get(job["links"]["report"]).text


def test_outcomes_may_be_spelt_another_way_but_are_never_guessed(embedded):
    expected = validation(embedded, LATER).json()["result"]
    flags = LATER.with_columns(pl.col("defaulted") == 1)
    words = LATER.with_columns(pl.col("defaulted").replace_strict({0: "paid", 1: "lost"}))
    assert validation(embedded, flags).json()["result"] == expected
    assert validation(embedded, words).json()["code"] == "unknown_outcome"
    assert validation(embedded, words, bad_value="lost").json()["result"] == expected


@pytest.mark.parametrize(
    ("table", "options", "code"),
    [
        (LATER.drop("age"), {}, "unknown_column"),
        (LATER, {"target": "default"}, "unknown_column"),
        (LATER.with_columns(age="home"), {}, "wrong_column_type"),
        (LATER, {"bad_value": "lost"}, "unknown_bad_value"),
        (LATER, {"scorecard": "none"}, "unusable_reference"),
    ],
)
def test_what_does_not_fit_the_card_is_refused(embedded, table, options, code):
    response = validation(embedded, table, **options)
    assert (response.status_code, response.json()["code"]) == (
        404 if "none" in options.values() else 422,
        code,
    )


def test_chance_in_a_few_rows_is_not_taken_for_decay(embedded):
    job = validation(embedded, loans.frame(3000, seed=9).head(150), cutoff=1e-320).json()
    assert job["result"]["drift"]["features"][0]["verdict"] == "shifted"
    assert "feature_shift" not in codes(job)
    report = embedded.get(job["links"]["report"], params={"format": "markdown"}).text
    assert "Watch the ranking" in report and "Fit the card again" not in report


def test_the_training_rows_do_not_pass_for_fresh_ones(embedded):
    spec = {"dataset": "sample:loans_later", "target": "defaulted"}
    card = embedded.run("scorecards", spec)["id"]
    assert "not_fresh" in codes(embedded.run("validations", {**spec, "scorecard": card}))
    other = {"scorecard": card, "dataset": "sample:loans"}
    assert "not_fresh" not in codes(embedded.run("validations", other))
