import http.client
import json

import pytest

from app.infra.middleware import MAX_JSON_BYTES, MAX_UPLOAD_BYTES


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"values": [1, NaN]}', "values[1]"),
        (b'{"values": [1e999]}', "values[0]"),
        (b'{"values": [1, "2"]}', "values[1]"),
        (b'{"ReturnPeriods": [1]}', "ReturnPeriods: Unknown field"),
        (b'{"values": [' + b"0," * 10_000_001 + b"0]}", "/v1/datasets"),
        (b'{"vaules": [1]}', "vaules: Unknown field"),
        (b'{"dataset": "a\\u0000", "column": "x"}', "dataset: It holds a character"),
        (b'{"tags": {"a:b": "c"}}', "with no colon"),
        (b'{"dataset": "\\ud800"}', "Invalid JSON"),
        (b'{"values": ' + b"[" * 100_000, "recursion limit"),
        (b"\xff\xfe", "Invalid JSON"),
        (b"", "body"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_body_is_a_422_that_names_the_cause(client, body, named):
    response = client.post("/v1/tail-fits", content=body)
    assert response.status_code == 422
    assert response.headers["content-type"] == "application/problem+json"
    assert named in response.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "code"),
    [
        ("GET", "/nowhere", "not_found"),
        ("GET", "/v1/jobs/none", "not_found"),
        ("GET", "/v1/jobs/%00", "invalid_request"),
        ("GET", "/v1/jobs?limit=0", "invalid_request"),
        ("GET", "/v1/jobs?status=failed&status=queued", "invalid_request"),
        ("PUT", "/v1/jobs", "method_not_allowed"),
    ],
)
def test_other_refusals_are_problems(client, method, path, code):
    assert client.request(method, path).json()["code"] == code


@pytest.mark.parametrize(
    ("query", "words"), [("tag=a", "Give key:value"), ("tag=a:b&tag=c:d&name=a&name=b", "name: ")]
)
def test_a_bad_query_is_refused_in_words(embedded, query, words):
    assert words in embedded.post(f"/v1/datasets?{query}", content=b"x\n1\n").json()["detail"]


@pytest.mark.parametrize(
    ("path", "limit"), [("/v1/tail-fits", MAX_JSON_BYTES), ("/v1/datasets", MAX_UPLOAD_BYTES)]
)
def test_a_body_past_the_limit_is_refused_before_it_is_sent(embedded, path, limit):
    connection = http.client.HTTPConnection("127.0.0.1", embedded.base_url.port, timeout=30)
    connection.request("POST", path, headers={"Content-Length": str(limit + 1)})
    response = connection.getresponse()
    assert (response.status, json.load(response)["code"]) == (413, "body_too_large")
    connection.close()
