"""Names, tags, and finding things by them."""

import uuid

import polars as pl
import pytest

from app.datasets import store
from app.datasets.description import Contents
from app.datasets.tables import labelled_datasets
from app.infra.migrations import migrate
from app.infra.paging import Paging
from app.resources.labels import Search
from app.resources.project import Project
from tests.support.stack import default_project
from tests.support.tour import one_of_each, tour

FIT = {"dataset": "sample:errors", "column": "error"}


def names(client, path, **params):
    return [item["name"] for item in client.get(path, params=params).json()["data"]]


def test_jobs_are_found_by_name_and_tag_and_renamed(client):
    run = uuid.uuid4().hex
    labels = {"Fraud v2": "payments", "ÉTÉ 100%_北京": "pay:ments", "antifraud": "risk"}
    jobs = [
        client.run("tail-fits", {**FIT, "name": name, "tags": {"team": team, run: ""}})
        for name, team in labels.items()
    ]

    def found(*tags, path="/v1/jobs", **params):
        return names(client, path, tag=[run, *tags], **params)

    assert found() == found(cursor="") == list(labels)[::-1]
    assert found(q="FRAUD") == ["antifraud", "Fraud v2"]
    assert found(q="v2 fraud") == found("team:payments", path="/v1/tail-fits") == ["Fraud v2"]
    assert (
        found(q="été") == found(q="%") == found(q="_") == found("team:pay:ments") == [*labels][1:2]
    )
    assert found(status="failed") == found(path="/v1/forecasts") == found("team:pay") == []
    first = client.get("/v1/jobs", params={"tag": run, "limit": 2}).json()
    assert found(cursor=first["next_cursor"]) == ["Fraud v2"]

    path = jobs[0]["links"]["self"]
    renamed = client.patch(path, json={"name": "Chargebacks"}).json()
    assert (renamed["tags"], renamed["result"]) == (jobs[0]["tags"], jobs[0]["result"])
    assert (found(q="charge"), found(q="v2")) == (["Chargebacks"], [])
    assert "Chargebacks" in client.get(f"{path}/report").text
    assert client.patch(path, json={"tags": {run: "x"}}).json()["name"] == "Chargebacks"
    assert (found("team:payments"), found(f"{run}:x")) == ([], ["Chargebacks"])
    cleared = client.patch(path, json={"name": None, "tags": None}).json()
    assert (cleared["name"], cleared["tags"], len(found())) == (None, {}, 2)


def test_a_job_with_no_name_is_found_by_its_kind_and_its_data(client):
    title, table = uuid.uuid4().hex, pl.DataFrame({"Paid": [1.01**at for at in range(500)]})
    dataset = client.post(f"/v1/datasets?name={title}.csv", content=table.write_csv()).json()["id"]
    path = client.run("tail-fits", {"dataset": dataset, "column": "Paid"})["links"]["self"]
    words = f"tail fit paid {title}"
    assert names(client, "/v1/jobs", q=words) == [None]
    assert path in client.get("/", params={"q": words}).text
    for name, found in (("Named", []), (None, [None])):
        client.patch(path, json={"name": name})
        assert names(client, "/v1/jobs", q=words) == found


@pytest.mark.parametrize("common", [1, 2, 100])
def test_a_search_finds_the_same_whichever_index_it_walks(common, tmp_path, monkeypatch):
    monkeypatch.setattr("app.resources.labels._COMMON", common)
    ours = default_project(data_dir=tmp_path)
    migrate(ours.database)
    packed = store.pack(pl.DataFrame({"x": [1]}))
    for project in (ours, Project("theirs", ours.services)):
        for n in range(12):
            tags = {"half": str(n % 2), "third": str(n % 3)}
            labelled = store.label(
                packed.parquet, Contents(**dict(packed.description)), f"{n}", tags
            )
            with project.database.write() as connection:
                store.insert(connection, project, labelled)

    def found(words, *tags):
        rows, _ = labelled_datasets.page(Search(ours, Paging(50), " ".join(words), tags), ["name"])
        return [int(row.name) for row in rows]

    assert found([], "half:0", "third:1", "half") == [10, 4]
    assert found(["1"], "half:1") == [11, 1]
    assert found(["1"], "third", "third:1", "half:0") == [10]


def test_datasets_are_found_by_name_and_tag_and_renamed(client):
    run = f"run:{uuid.uuid4().hex}"
    params = {"name": "Claims 2024", "tag": [run, "line:motor"]}
    dataset = client.post("/v1/datasets", content=b"x\n1\n2\n", params=params).json()
    (item,) = client.get("/v1/datasets", params={"tag": run, "q": "claims"}).json()["data"]
    assert item == {name: value for name, value in dataset.items() if name != "columns"}
    assert (item["summary"], item["tags"]["line"]) == ("A table of 2 rows and 1 column.", "motor")
    client.patch(f"/v1/datasets/{item['id']}", json={"name": "Losses"}).raise_for_status()
    assert names(client, "/v1/datasets", tag=run, q="loss") == ["Losses"]
    assert client.patch("/v1/datasets/sample:errors", json={"name": "x"}).status_code == 409


def test_a_list_shows_each_job_without_its_spec_and_result(embedded):
    for kind, job in one_of_each(embedded).items():
        item = embedded.get(f"/v1/{kind}", params={"limit": 1}).json()["data"][0]
        assert item == {name: job[name] for name in job.keys() - {"spec", "result"}}
        assert item["summary"].endswith(".") and ". " not in item["summary"]


@pytest.mark.parametrize(
    "labels",
    [
        {"name": ""},
        {"name": "x" * 201},
        {"tags": {"a:b": ""}},
        {"tags": {"a": "\0"}},
        {"tags": ["a"]},
    ],
)
def test_unusable_labels_are_refused(embedded, labels):
    assert embedded.post("/v1/tail-fits", json=FIT | labels).status_code == 422


def test_every_route_refuses_a_query_parameter_that_it_does_not_know(embedded):
    for call in tour(embedded):
        if call.url not in ("/healthz", "/readyz"):
            options = call.body | {"params": {"stauts": "x"}}
            answer = embedded.request(call.method, call.url, **options)
            assert (answer.status_code, "'stauts'" in answer.text) == (422, True), call
