import io
import queue
import secrets
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from app.datasets import reader_process
from app.datasets.reading import ReadOptions
from app.risk.core import InputError
from tests.support.files import parquet, workbook

CSV = b"site,loss\nLyon,1.5\nPorto,\n"


def test_a_dataset_from_upload_to_deletion(client):
    response = client.post("/v1/datasets?name=Losses", content=CSV)
    dataset, path = response.json(), response.headers["Location"]
    assert (response.status_code, dataset["name"], dataset["n_rows"]) == (201, "Losses", 2)
    described = [(c["name"], c["type"], c["n_missing"]) for c in dataset["columns"]]
    assert described == [("site", "text", 0), ("loss", "number", 1)]
    assert client.get(path).json() == dataset
    assert {name: own for name, own in dataset.items() if name != "columns"} in client.get(
        "/v1/datasets"
    ).json()["data"]
    assert client.get(f"{path}/download").content == CSV
    stored = client.get(f"{path}/download?format=parquet").content
    assert pl.read_parquet(stored).rows() == [("Lyon", 1.5), ("Porto", None)]
    assert client.delete(path).status_code == 204
    assert client.get(path).status_code == client.get(f"{path}/download").status_code == 404


def test_every_format_gives_the_same_hash_as_a_body_and_as_a_form(embedded):
    files = [
        CSV,
        CSV.replace(b",", b"\t"),
        parquet({"site": ["Lyon", "Porto"], "loss": [1.5, None]}),
        workbook(data=[["site", "loss"], ["Lyon", 1.5], ["Porto"]]),
        b'[{"site": "Lyon", "loss": 1.5}, {"site": "Porto"}]',
        b'{"site": "Lyon", "loss": 1.5}\n{"site": "Porto"}\n',
    ]
    raw = [embedded.post("/v1/datasets", content=file).json() for file in files]
    forms = [embedded.post("/v1/datasets", files={"file": ("a.txt", f)}).json() for f in files]
    assert len({dataset["sha256"] for dataset in raw + forms}) == 1
    assert forms[0]["name"] == "a.txt"


def test_a_retry_stores_nothing_twice(client):
    headers = {"Idempotency-Key": secrets.token_hex()}
    first, again, other = (
        client.post("/v1/datasets", files={"file": content}, headers=headers).json()
        for content in (CSV, CSV, CSV + b"Rome,2\n")
    )
    assert again == first
    assert other["code"] == "idempotency_key_reused"


def test_options_are_query_parameters(embedded):
    query = "decimal=comma&delimiter=;&missing=-&missing=?&skip_rows=2"
    dataset = embedded.post(f"/v1/datasets?{query}", content="x\nEUR\n1.234\n-\n?\n").json()
    stored = embedded.get(f"/v1/datasets/{dataset['id']}/download?format=parquet").content
    assert pl.read_parquet(stored)["x"].to_list() == [1234, None, None]


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        ({"content": b""}, "empty_table"),
        ({"content": CSV, "params": {"seperator": ";"}}, "invalid_request"),
        ({"content": CSV, "params": {"encoding": "zip"}}, "invalid_request"),
        ({"content": CSV, "params": {"text": "nope"}}, "unknown_column"),
        ({"files": {"file": CSV}, "data": {"decimal": "comma"}}, "invalid_upload"),
        ({"content": CSV, "headers": {"Content-Type": "multipart/form-data"}}, "bad_request"),
    ],
)
def test_a_bad_upload_is_a_problem(embedded, request_, code):
    assert embedded.post("/v1/datasets", **request_).json()["code"] == code


def test_the_example_in_the_docs_uploads(embedded):
    body = embedded.get("/openapi.json").json()["paths"]["/v1/datasets"]["post"]["requestBody"]
    dataset = embedded.post("/v1/datasets", content=body["content"]["text/csv"]["example"]).json()
    assert [column["type"] for column in dataset["columns"]] == ["timestamp", "text", "number"]


def test_a_sample_can_be_downloaded_but_not_deleted(embedded):
    download = embedded.get("/v1/datasets/sample:diabetes/download")
    assert pl.read_csv(download.content).shape == (442, 11)
    assert embedded.delete("/v1/datasets/sample:diabetes").status_code == 409


def test_a_file_that_exhausts_its_reader_costs_one_request(embedded):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 2)
    assert embedded.post("/v1/datasets", content=file.getvalue()).status_code == 422
    assert embedded.post("/v1/datasets", content=CSV).status_code == 201


def test_a_reader_that_has_grown_large_is_not_used_again(monkeypatch):
    monkeypatch.setattr(reader_process, "_MOST_IDLE_BYTES", 0)
    monkeypatch.setattr(reader_process, "_idle", queue.LifoQueue())
    assert reader_process.read_apart(CSV, ReadOptions(), 8192).frame.height == 2
    assert reader_process._idle.empty()


def test_a_reader_is_ended_at_its_memory_cap():
    with pytest.raises(InputError, match="takes over 1 MB"):
        reader_process.read_apart(CSV, ReadOptions(), max_memory_mb=1)


@pytest.mark.parametrize(
    "content",
    [
        Path(__file__).with_name("arrow_types.parquet").read_bytes(),
        b'<i>,"a ""b""",empty,day\n<script>,1,,01/02/2024\nx,2,,03/04/2024\n',
        ",".join(f"c{at}" for at in range(3000)).encode() + b"\n" + b"1," * 2999 + b"1\n",
    ],
    ids=["every type", "awkward", "wide"],
)
def test_any_table_has_a_page_in_which_its_text_stays_text(embedded, content):
    page = embedded.get(f"/v1/datasets/{embedded.upload(content)}/report")
    assert page.status_code == 200 and "How it was read" in page.text
    assert "<script" not in page.text and "<i>" not in page.text


def test_the_page_explains_text_only_where_it_could_be_taken_for_numbers(embedded):
    dataset = embedded.upload(b"town,code\nAyr,007\nEly,012\n")
    page = embedded.get(f"/v1/datasets/{dataset}/report").text
    assert "column &#39;code&#39;" in page and "column &#39;town&#39;" not in page
