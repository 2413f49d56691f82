"""The job machinery, through HTTP, with a toy analysis."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks import Webhook

from tests.support.mock_server import mock_server
from tests.support.stack import (
    BACKENDS,
    TOY_COMMAND,
    Stack,
    missing_programs,
    require_programs,
    wait_until,
)

ASYNC = {"Prefer": "respond-async"}


@pytest.fixture(scope="module", params=BACKENDS)
def stack(request):
    if request.param == "celery":
        require_programs(missing_programs())
    limits = {"lease_seconds": 2, "max_job_memory_mb": 700, "max_queued_jobs": 12}
    with Stack(request.param, command=TOY_COMMAND, allowed_hosts="127.0.0.1", **limits) as stack:
        yield stack


def start(client, journal, **spec):
    """Submit a toy and return its URL once a worker has begun on it."""
    response = client.post("/v1/toys", json={"journal": str(journal), **spec}, headers=ASYNC)
    assert response.status_code == 202
    wait_until(journal.exists)
    return response.headers["location"]


def test_parts_give_the_same_result_in_the_request_and_on_workers(client, tmp_path):
    journal = tmp_path / "journal"
    quick = client.post("/v1/toys", json={"parts": 6, "quick": True}, headers=ASYNC)
    queued = client.run("toys", {"parts": 6, "journal": str(journal)})
    assert quick.status_code == 201
    assert queued["result"] == quick.json()["result"]
    assert queued["result"]["total"] == {"estimate": 15, "lower": 0, "upper": "Infinity"}
    assert queued["progress"] == {"done": 6, "total": 6}
    assert queued["warnings"] == [{"code": "toy", "message": "A toy."}]
    assert sorted(line.split()[1] for line in journal.read_text().splitlines()) == list("012345")


def test_a_job_outlives_its_lease_while_its_heart_beats(client, tmp_path):
    client.run("toys", {"seconds": 3, "journal": str(tmp_path / "journal")})
    assert len((tmp_path / "journal").read_text().splitlines()) == 1


def test_two_prefer_headers_both_count(client):
    headers = [("Prefer", "respond-async"), ("Prefer", "wait=30")]
    assert client.post("/v1/toys", json={"seconds": 0.1}, headers=headers).status_code == 201


def test_cancel_stops_all_parts_and_frees_the_workers(client, tmp_path):
    url = start(client, tmp_path / "journal", parts=8, seconds=60)
    assert client.get(f"{url}/report").json()["code"] == "no_result"
    assert client.post(f"{url}/cancel").json()["status"] == "cancelled"
    after = client.run("toys", {"parts": 2})
    assert client.post(after["links"]["self"] + "/cancel").json()["status"] == "succeeded"
    assert len((tmp_path / "journal").read_text().splitlines()) <= 2


def test_a_dataset_cannot_go_before_the_job_that_needs_it(client, tmp_path):
    dataset = client.upload(b"x\n1\n2\n")
    url = start(client, tmp_path / "journal", seconds=60, dataset=dataset)
    assert client.delete(f"/v1/datasets/{dataset}").json()["code"] == "dataset_in_use"
    assert client.delete(url).status_code == 204
    assert client.get(url).status_code == 404
    assert client.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert client.post("/v1/toys", json={"dataset": dataset}).json()["code"] == "unknown_dataset"


def test_a_result_cannot_go_before_the_job_that_needs_it(client, tmp_path):
    fit = client.run("tail-fits", {"dataset": "sample:diabetes", "column": "target"})
    url = start(client, tmp_path / "journal", seconds=60, fit=fit["id"])
    refusal = client.delete(fit["links"]["self"])
    assert (refusal.status_code, refusal.json()["code"]) == (409, "result_in_use")
    client.post(f"{url}/cancel")
    assert client.delete(fit["links"]["self"]).status_code == 204


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        ({"fault": "input"}, "toy_input"),
        ({"fault": "input", "parts": 3}, "toy_input"),
        ({"fault": "bug", "quick": True}, "internal_error"),
        ({"fault": "memory"}, "out_of_memory"),
        ({"fault": "die"}, "worker_lost"),
    ],
)
def test_a_failure_ends_the_job_with_its_cause(client, spec, code):
    job = client.finish(client.post("/v1/toys", json=spec))
    assert (job["status"], job["error"]["code"], job["result"]) == ("failed", code, None)
    client.run("toys", {})


def test_a_stuck_job_is_ended_at_its_time_limit_and_its_worker_replaced():
    with Stack(command=TOY_COMMAND, concurrency=1, max_job_seconds=1) as stack:
        job = stack.client.finish(stack.client.post("/v1/toys", json={"fault": "stuck"}))
        assert job["error"]["code"] == "out_of_time"
        stack.client.run("toys", {})


def test_bad_input_to_a_quick_job_is_a_422_and_stores_nothing(client):
    before = client.get("/v1/jobs?limit=1").json()["data"]
    response = client.post("/v1/toys", json={"fault": "input", "quick": True})
    assert (response.status_code, response.json()["code"]) == (422, "toy_input")
    assert client.get("/v1/jobs?limit=1").json()["data"] == before


@pytest.mark.parametrize("quick", [True, False])
def test_concurrent_replays_make_one_job(client, quick):
    headers, spec = {"Idempotency-Key": uuid.uuid4().hex}, {"quick": quick}
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: client.post("/v1/toys", json=spec, headers=headers), range(8))
    assert len({client.finish(answer)["id"] for answer in answers}) == 1
    other = client.post("/v1/toys", json={"label": "other"}, headers=headers)
    assert (other.status_code, other.json()["code"]) == (422, "idempotency_key_reused")


def test_lists_page_newest_first_without_parts(client):
    ids = [client.run("toys", {"parts": 2})["id"] for _ in range(3)]
    first = client.get("/v1/toys?limit=2").json()
    second = client.get("/v1/jobs", params={"limit": 1, "cursor": first["next_cursor"]}).json()
    assert [job["id"] for job in first["data"] + second["data"]] == ids[::-1]


def test_a_full_queue_refuses_more_but_quick_work_goes_on(client):
    answers = [client.post("/v1/toys", json={"seconds": 60}, headers=ASYNC) for _ in range(15)]
    assert (answers[-1].status_code, answers[-1].json()["code"]) == (429, "queue_full")
    assert client.post("/v1/toys", json={"quick": True}).status_code == 201
    for answer in reversed(answers):
        if answer.is_success:
            client.delete(answer.headers["location"])


def test_webhooks_are_signed_and_retried_under_one_id_and_follow_no_redirect(client):
    answers = iter([(302, b"", {"Location": "/elsewhere"}), (204, b"")])
    with mock_server(lambda _request: next(answers)) as receiver:
        job = client.run("toys", {"webhook": {"url": f"{receiver.url}/hook"}})

        def delivery():
            return client.get("/v1/webhooks/deliveries").json()["data"][0]

        wait_until(lambda: delivery()["status"] == "delivered")
    verifier = Webhook(client.get("/v1/webhooks/secret").json()["secret"])
    events = [verifier.verify(request.body, request.headers) for request in receiver.requests]
    assert [(event["type"], event["data"]["id"]) for event in events] == [
        ("job.succeeded", job["id"])
    ] * 2
    assert {request.path for request in receiver.requests} == {"/hook"}
    assert {request.headers["webhook-id"] for request in receiver.requests} == {delivery()["id"]}


def test_logs_carry_ids_and_no_user_text(stack):
    response = stack.client.post("/v1/toys", json={"fault": "bug", "label": "private-words"})
    job_id = stack.client.finish(response)["id"]
    time.sleep(0.2)
    text = "".join(stack.log(name) for name in stack.processes.keys() & {"api", "worker"})
    entries = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    assert any(entry.get("request_id") == response.headers["x-request-id"] for entry in entries)
    assert any(entry.get("job_id") == job_id and "traceback" in entry for entry in entries)
    assert "private-words" not in text


def test_metrics_cover_requests_the_queue_and_job_time(client):
    client.run("toys", {})
    text = client.get("/metrics").text
    assert 'tailgauge_request_seconds_count{method="POST",route="/v1/toys"' in text
    assert "tailgauge_queue_depth 0.0" in text
    assert 'tailgauge_recent_job_seconds_count{kind="toys",status="succeeded"}' in text
