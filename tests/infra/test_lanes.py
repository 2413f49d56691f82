"""Heavy work is done in a side process, with the answers that light work gets."""

import asyncio
import io
import json
import signal
import threading
import tracemalloc
import uuid
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import polars as pl
import psutil
from fastapi import Response

from app.infra import allowance
from app.infra.lanes import Lanes, brief, pieces_of
from app.jobs import queries
from tests.support.greed import LIFETIMES
from tests.support.stack import Client, Stack, default_project, is_gone, wait_until

PADDING = b" " * 500_000
VALUES = np.random.default_rng(0).exponential(size=2000).tolist()


def post(client, path, body, padding=PADDING, **headers):
    return client.post(path, content=json.dumps(body).encode() + padding, headers=headers)


def test_a_long_body_gets_the_same_answers(client):
    light, heavy = (
        post(client, "/v1/tail-fits", {"values": VALUES}, own) for own in (b"", PADDING)
    )
    assert (heavy.status_code, heavy.json()["result"]) == (201, light.json()["result"])
    assert heavy.headers["location"] == heavy.json()["links"]["self"]
    light, heavy = (post(client, "/v1/tail-fits", {"values": ["1"]}, own) for own in (b"", PADDING))
    assert (heavy.status_code, heavy.json()) == (422, light.json())

    idempotent, queued = (
        {"Idempotency-Key": uuid.uuid4().hex},
        {"values": VALUES, "group": [1, 2] * 1000},
    )
    first, again = (
        post(client, "/v1/tail-fits", queued, Prefer="wait=60", **idempotent) for _ in "ab"
    )
    assert (first.status_code, first.json()["status"]) == (201, "succeeded")
    assert again.json() == first.json()


def test_a_short_request_for_a_long_answer_does_not_swell_the_api(shared_stack):
    client = (stack := shared_stack("embedded")).client
    model = client.run("survival-models", LIFETIMES)["links"]["self"]
    loans = {"dataset": "sample:loans", "target": "defaulted", "features": ["age"]}
    card = client.run("scorecards", loans)["links"]["self"]
    api = psutil.Process(stack.processes["api"].pid)
    for path, body in (
        (f"{model}/predictions", {"rows": [{"load": 1}] * 200, "horizons": [12] * 1000}),
        (f"{card}/scores", {"rows": [{"age": 1}] * 35_000}),
    ):
        sizes = [api.memory_info().rss]
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(client.post, path, json=body)
            while wait([answer], 0.01).not_done:
                sizes.append(api.memory_info().rss)
        assert len(answer.result().content) > 10**7 and max(sizes) - sizes[0] < 40e6


def test_an_answer_that_is_not_yet_read_takes_no_memory():
    async def held_and_read():
        lanes = Lanes(None, None)
        await lanes.call("default", Response)
        tracemalloc.start()
        response = await lanes.call("default", lambda: Response(b"12" * 10**7))
        # A thread keeps its last result until its next piece of work.
        await lanes.call("default", Response)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return held, b"".join([piece async for piece in pieces_of(response)])

    held, read = asyncio.run(held_and_read())
    assert held < 10**6 and read == b"12" * 10**7


def test_a_result_that_is_too_long_for_the_allowance_is_not_loaded(stack):
    job = stack.client.run("tail-fits", {"values": VALUES, "group": [1, 2, 3, 4] * 500})
    project = default_project(**stack.settings)
    length, found = len(queries.get(project, None, job["id"]).result), None
    tracemalloc.start()
    with allowance.of(length):
        found = queries.get(project, None, job["id"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found is None and peak < length / 2


def test_brief_work_leaves_the_event_loop_for_the_database_or_for_many_rows(tmp_path):
    database = default_project(data_dir=tmp_path).database

    def is_on_loop(work):
        work()
        return threading.current_thread() is threading.main_thread()

    assert asyncio.run(brief(is_on_loop)(lambda: allowance.need(100)))
    assert not asyncio.run(brief(is_on_loop)(lambda: allowance.need(10**6)))
    assert not asyncio.run(brief(is_on_loop)(lambda: database.read().close()))


def test_a_card_that_was_just_used_scores_no_more_once_it_is_deleted(client):
    loans = {"dataset": "sample:loans", "target": "defaulted", "features": ["age"]}
    card, body = client.run("scorecards", loans)["links"]["self"], {"rows": [{"age": 30}]}
    assert len({client.post(f"{card}/scores", json=body).text for _ in range(5)}) == 1
    client.delete(card)
    assert client.post(f"{card}/scores", json=body).status_code == 404


def test_the_metrics_of_many_segments_come_with_the_counts_of_requests(client):
    segments, path = [*range(1000)], f"/v1/monitors/{(name := uuid.uuid4().hex)}"
    client.put(path)
    client.post(f"{path}/errors", json={"values": segments, "segments": segments})
    lines = client.get("/metrics").text.splitlines()
    client.delete(path)
    assert sum("_values_total{" in line and name in line for line in lines) == 1001
    assert any('route="/v1/monitors/{name}/errors"' in line for line in lines)


def test_settings_that_every_look_at_a_job_would_load_are_limited(embedded):
    model = {"type": "umbridge", "url": "http://127.0.0.1", "config": {"mesh": "x" * 2**22}}
    inputs = [{"name": "x", "distribution": "normal", "mean": 0, "sd": 1}]
    refused = embedded.post("/v1/simulations", json={"inputs": inputs, "model": model})
    assert (refused.status_code, refused.json()["code"]) == (422, "too_many_values")


def test_a_large_table_is_fitted_and_streamed_whole(client):
    rng, n = np.random.default_rng(0), 300_000
    codes = pl.Series(["7", "12"]).gather(rng.integers(2, size=n))
    table = pl.DataFrame({"x": rng.exponential(size=n), "code": codes})
    path = f"/v1/datasets/{(dataset := client.upload(table))}"
    assert client.run("tail-fits", {"dataset": dataset, "column": "x"})["result"]["n"] == n
    parquet, csv = (
        client.get(f"{path}/download?format={own}").content for own in ("parquet", "csv")
    )
    assert pl.read_parquet(io.BytesIO(parquet)).equals(table)
    assert pl.read_csv(csv).equals(table.with_columns(code="'" + codes))
    assert client.delete(path).status_code == 204


def test_several_processes_count_together_replace_their_sides_and_end_with_serve():
    with Stack(api_processes=2, concurrency=1) as stack:
        client = stack.client
        wait_until(lambda: stack.log("api").count('"ready"') == 2)
        before = stack.children("api")
        assert post(client, "/v1/tail-fits", {"values": VALUES}).status_code == 201
        (side,) = set(stack.children("api")) - set(before)
        side.kill()
        wait_until(lambda: side.status() == psutil.STATUS_ZOMBIE)
        assert post(client, "/v1/tail-fits", {"values": VALUES}).status_code == 201

        # With one process stopped, the other takes every new connection.
        first = next(own for own in before if own.children())
        with default_project(**stack.settings).database.turn():
            first.suspend()
        spec = {"values": VALUES, "group": [1, 2] * 1000}
        with Client(base_url=stack.url, timeout=60, trust_env=False) as second:
            created = second.post("/v1/tail-fits", json=spec, headers={"Prefer": "wait=60"})
            assert created.status_code == 201
            counted = 'count{method="POST",route="/v1/tail-fits",status="201"} 3.0'
            assert counted in second.get("/metrics").text
        first.resume()

        family = stack.children("api")
        stack.stop("api", signal.SIGKILL)
        wait_until(lambda: all(map(is_gone, family)), seconds=20)
