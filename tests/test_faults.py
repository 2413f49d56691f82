"""A quick slice of `benchmarks.faults`, and the faults that need a service of their own."""

import os
import signal
import subprocess

import numpy as np
import polars as pl
import pytest

from tests.support.drill import drill
from tests.support.stack import COMMAND, TOY_COMMAND, Stack, free_port, wait_until

SLICE = {
    "embedded": ["kill a worker's child", "kill the API"],
    "celery": ["restart Redis empty", "restart Postgres", "kill a whole worker"],
}


def test_faults_lose_and_double_nothing(backend):
    assert drill(backend, 5 * len(SLICE[backend]), SLICE[backend])["pushes"] > 0


def test_sigterm_hands_a_job_back_at_once_and_a_second_api_sees_it(backend, tmp_path):
    journal = tmp_path / "journal"
    with Stack(backend, command=TOY_COMMAND, concurrency=1, lease_seconds=600) as stack:
        spec = {"seconds": 600, "journal": str(journal)}
        url = stack.client.post("/v1/toys", json=spec, headers={"Prefer": "wait=0"}).headers[
            "location"
        ]
        wait_until(journal.exists)
        # On Celery the newcomers share no folder with the first API and worker.
        if backend == "celery":
            stack.settings["data_dir"] = tmp_path / "elsewhere"
            stack.start_worker("second worker")
        stack.start_api("second API", port := free_port())
        stack.stop("worker" if backend == "celery" else "api", signal.SIGTERM)
        wait_until(lambda: len(journal.read_text().splitlines()) == 2)
        assert (
            stack.client.post(f"http://127.0.0.1:{port}{url}/cancel").json()["status"]
            == "cancelled"
        )


def test_a_full_disk_is_named_and_corrupts_nothing(tmp_path):
    mount = f"mount -t tmpfs -o size=6m tmpfs {tmp_path}"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*private, mount], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "needs to mount a small private disk"
        )
    command = [*private, f'{mount} && exec "$@"', "-", *COMMAND]
    with Stack(command=command, data_dir=tmp_path, concurrency=1) as stack:
        client = stack.client
        kept = client.upload(b"x\n1\n2\n")
        table = pl.DataFrame({"x": np.random.default_rng(0).random(1_000_000)})
        refusal = client.post("/v1/datasets", content=table.write_csv())
        assert (refusal.status_code, refusal.json()["code"]) == (507, "disk_full")
        assert [dataset["id"] for dataset in client.get("/v1/datasets").json()["data"]] == [kept]
        assert client.get(f"/v1/datasets/{kept}/download").text == "x\n1\n2\n"
        client.upload(b"x\n3\n")
