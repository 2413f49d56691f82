import datetime as dt
import json

import numpy as np
import polars as pl
import pytest

from app.datasets.samples.diabetes import frame as diabetes
from app.resources.results import one_error_per_row
from tests.support.assessments import assess, errors_of, validation_of
from tests.support.stack import default_project

DIABETES = {"dataset": "sample:diabetes", "target": "target"}
FOREST = {"type": "random_forest", "params": {"n_estimators": 5}}
EITHER_TASK = [
    {"type": "knn"},
    {"type": "svm"},
    {"type": "decision_tree"},
    FOREST,
    {"type": "gradient_boosting", "params": {"n_estimators": 3}},
    {"type": "hist_gradient_boosting", "params": {"max_iter": 3}},
    {"type": "mlp", "params": {"hidden_layer_sizes": [4], "max_iter": 3}},
]
N = 300


def codes(job):
    return {warning["code"] for warning in job["warnings"]}


@pytest.fixture(scope="module")
def untidy(shared_stack):
    rng = np.random.default_rng(0)
    load, site = rng.uniform(size=N), rng.choice(["<b>north</b>", "南", "=1+1"], size=N)
    wear = 3 * load + rng.normal(size=N) * np.where(site == "<b>north</b>", 3, 0.3)
    wear[200] = 50
    days = [dt.date(2024, 1, 1) + dt.timedelta(days=int(day)) for day in rng.permutation(N)]
    table = {
        "order_id": np.arange(N),
        "serial": [f"S{row}" for row in range(N)],
        "*": [None if row % 11 == 0 else value for row, value in enumerate(load)],
        "^site$": site,
        "day": days,
        "urgent": [None if row % 13 == 0 else row % 2 == 0 for row in range(N)],
        "plant": ["A"] * N,
        "machine_id": rng.integers(30, size=N),
        "grade": ["odd"] * 2 + ["high" if value > 0.5 else "low" for value in load[2:]],
        "wear": [None if row < 5 else value for row, value in enumerate(wear)],
    }
    return shared_stack("embedded").client.upload(pl.DataFrame(table))


def test_every_back_end_gives_what_one_process_does(client):
    result = client.run("assessments", {**DIABETES, "model": FOREST})["result"]
    table = diabetes().to_numpy()
    here = assess(validation_of(table[:, :-1], table[:, -1], FOREST))
    assert result["rounds"] == here.rounds
    assert result["tail"] == json.loads(here.tail.model_dump_json())
    errors = errors_of(client, result)
    assert errors.height == 89 * result["rounds"]
    worst = result["worst_rows"][0]
    assert errors.filter(row=worst["row"])["error"].mean() == pytest.approx(worst["error"])


def test_parameters_and_one_error_per_row_are_stored(stack):
    job = stack.client.run("assessments", {**DIABETES, "model": {"type": "ridge"}, "rounds": 12})
    assert job["progress"] == {"done": 12, "total": 12}
    stored = stack.client.get("/v1/tail-parameters", params={"source_id": job["id"]}).json()["data"]
    assert {row["distribution"] for row in stored} == {"gpd", "gev"}
    first = errors_of(stack.client, job["result"]).unique("row", keep="first").sort("row")
    assert np.array_equal(
        one_error_per_row(default_project(**stack.settings), job["id"]), first["error"]
    )


def test_an_untidy_table_needs_no_cleaning(embedded, untidy):
    job = embedded.run(
        "assessments",
        {"dataset": untidy, "target": "Wear", "model": FOREST, "split": {"type": "random"}},
    )
    result = job["result"]
    assert result["features"] == ["*", "^site$", "day", "urgent", "machine_id", "grade"]
    assert {"missing_targets", "features_left_out", "time_ignored", "groups_ignored"} <= codes(job)
    assert (result["n_rows"], result["loss"]) == (N - 5, "absolute")
    assert (result["worst_rows"][0]["row"], result["worst_rows"][0]["actual"]) == (200, 50)
    assert (result["worst_rows"][0]["file_row"], result["worst_rows"][0]["id"]) == (201, 200)
    assert result["root_causes"]["segments"][0]["category"] == "<b>north</b>"
    page = embedded.get(f"/v1/assessments/{job['id']}/report").text
    assert "&lt;b&gt;north" in page
    assert "<b>north" not in page
    assert embedded.get(f"/v1/assessments/{job['id']}/plots/weak-segments.svg").is_success


@pytest.mark.parametrize(
    ("target", "own", "loss"),
    [("wear", ["linear", "ridge", "lasso"], "absolute"), ("grade", ["logistic"], "log_loss")],
)
def test_every_model_runs_on_the_same_splits(embedded, untidy, target, own, loss):
    models = [{"type": kind} for kind in own] + EITHER_TASK
    spec = {
        "dataset": untidy,
        "target": target,
        "models": models,
        "rounds": 5,
        "split": {"type": "stratified"},
    }
    job = embedded.run("assessments", spec)
    result = job["result"]
    assert result["loss"] == loss
    assert [model["name"] for model in result["models"]] == [model["type"] for model in models]
    assert len(result["comparisons"]) == len(models) - 1
    first, last = (errors_of(embedded, result["models"][place]) for place in (0, -1))
    assert first.drop("error").equals(last.drop("error"))
    assert "not_converged" in codes(job)
    if loss == "log_loss":
        assert result["classes"] == ["high", "low", "odd"]
        assert {"rare_classes", "certain_and_wrong"} <= codes(job)
    report = embedded.get(f"/v1/assessments/{job['id']}/report", params={"format": "markdown"})
    assert "side by side" in report.text


def test_splits_follow_groups_and_times(embedded, untidy):
    table = errors_of(embedded, {"errors_dataset": untidy}).with_row_index("row")
    spec = {"dataset": untidy, "target": "wear", "model": {"type": "ridge"}, "rounds": 4}

    def held_out(kind, column):
        job = embedded.run("assessments", {**spec, "split": {"type": kind, "column": column}})
        assert column not in job["result"]["features"]
        assert ("groups_ignored" in codes(job)) == (kind == "time")
        return errors_of(embedded, job["result"]).join(table.cast({"row": pl.Int32}), on="row")

    by_machine = held_out("grouped", "machine_id").group_by("machine_id").agg(pl.n_unique("round"))
    assert by_machine["round"].to_list() == [1] * 24
    by_day = held_out("time", "day").sort("day")
    assert by_day["round"].is_sorted()
    assert by_day["day"].min() > dt.date(2024, 5, 1)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"target": "nothing"}, "'nothing'"),
        ({"target": "plant"}, "never varies"),
        ({"target": "serial"}, "300 classes"),
        ({"target": "grade", "loss": "squared"}, "log_loss"),
        ({"target": "grade", "model": {"type": "ridge"}}, "predicts numbers"),
        ({"target": "machine_id", "loss": "relative"}, "is 0 in row"),
        ({"features": ["wear"]}, "leave out the target"),
        ({"features": ["plant", "serial"]}, "an identifier"),
        ({"model": {"type": "os.system"}}, "random_forest"),
        ({"model": {"type": "ridge", "params": {"alpha": -1}}}, "alpha"),
        ({"model": {"type": "random_forest", "params": {"n_jobs": 99}}}, "n_jobs"),
        ({"model": FOREST, "models": [FOREST]}, "either"),
        ({"rounds": 10**6}, "rounds"),
        ({"split": {"type": "grouped"}}, "column"),
        ({"split": {"type": "grouped", "column": "plant"}}, "two groups"),
        ({"split": {"type": "time", "column": "*"}}, "row 12 of the file"),
        ({"split": {"type": "time", "gap": 500}}, "gap"),
        ({"limit": {"tolerance": 1, "period": 0.01}}, "limit.period"),
    ],
)
def test_bad_requests_are_refused_before_queueing(embedded, untidy, change, named):
    response = embedded.post(
        "/v1/assessments", json={"dataset": untidy, "target": "wear", **change}
    )
    assert response.status_code == 422
    assert named in response.json()["detail"]


@pytest.mark.parametrize(("scale", "status"), [(1e-320, 201), (1e45, 201), (1e300, 422)])
def test_extreme_numbers_get_an_answer_or_a_refusal(embedded, scale, status):
    x, noise = np.random.default_rng(1).normal(size=(2, 80)) * scale
    dataset = embedded.upload(pl.DataFrame({"x": x, "y": x + noise}))
    spec = {"dataset": dataset, "target": "y", "models": [{"type": "linear"}, FOREST], "rounds": 10}
    response = embedded.post("/v1/assessments", json=spec, headers={"Prefer": "wait=60"})
    assert response.status_code == status
    assert status == 422 or response.json()["status"] == "succeeded"


def test_dates_that_came_as_text_keep_the_future_out_of_training(embedded):
    def submit(days, **spec):
        x, y = np.random.default_rng(2).normal(size=(2, len(days)))
        table = pl.DataFrame({"when": days.dt.strftime("%m/%d/%Y"), "x": x, "y": y})
        spec |= {"dataset": embedded.upload(table), "target": "y", "model": {"type": "ridge"}}
        return embedded.post("/v1/assessments", json={**spec, "rounds": 4})

    days = pl.Series(np.datetime64("2023-10-01") + np.arange(200))
    for spec in ({}, {"features": ["x"]}, {"split": {"type": "time", "column": "when"}}):
        result = embedded.finish(submit(days, **spec))["result"]
        assert sorted(errors_of(embedded, result)["row"]) == [*range(100, 200)]
    months = days.dt.month_start()
    assert submit(months).json()["code"] == "ambiguous_dates"
    assert embedded.finish(submit(months, split={"type": "random"}))["status"] == "succeeded"
