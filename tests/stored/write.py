"""Keep a database as this version writes it: `python -m tests.stored.write <version>`.

Run it once for each release that changes what is stored, and never rewrite an older file.
"""

import json
import sqlite3
import sys
import tarfile
from pathlib import Path

import numpy as np

from app.catalog import ANALYSES
from tests.support.stack import Stack, wait_until
from tests.support.tour import EXTERNAL_RUN, alarmed_monitor, example_bodies

# Simulated data only, since the file is committed.
ASSESSMENT = {
    "dataset": "sample:errors",
    "target": "actual",
    "model": {"type": "ridge"},
    "rounds": 5,
}


ERRORS = {"dataset": "sample:errors", "column": "error"}
FITS = [
    {**ERRORS, "method": "mle", "threshold": {"quantile": 0.95}, "block_size": 100},
    {**ERRORS, "method": "mle", "model": "gpd", "threshold": 8, "bootstrap": 200},
    {**ERRORS, "group": "site", "timestamps": "time", "period_unit": "years", "horizon": 1},
    {**ERRORS, "model": "gev", "block_size": 50},
    {"dataset": "sample:returns", "column": "return", "tail": "lower"},
    {"dataset": "sample:returns", "column": "loss", "clustering": "decluster"},
    {"values": np.random.default_rng(0).poisson(4, 2000).tolist()},
]


def post(url, body, **options):
    return {"method": "POST", "url": url, "json": body, **options}


def fill(stack):
    """Store one of everything, and return the calls whose answers must never change."""
    client, rng = stack.client, np.random.default_rng(1)
    key = stack.cli("keys", "create").stdout.strip()
    client.headers["Authorization"] = f"Bearer {key}"
    specs = {kind: next(iter(analysis.examples.values())) for kind, analysis in ANALYSES.items()}
    jobs = {
        kind: client.run(kind, spec)["links"]["self"]
        for kind, spec in (specs | {"assessments": ASSESSMENT}).items()
    }
    fits = [jobs["tail-fits"], *(client.run("tail-fits", fit)["links"]["self"] for fit in FITS)]
    waiting = client.finish(client.post("/v1/simulations", json=EXTERNAL_RUN))["links"]["self"]
    monitor = f"/v1/monitors/{alarmed_monitor(client)}"

    def push(size, segment, **options):
        values = rng.exponential(size=size).round(3).tolist()
        return post(f"{monitor}/errors", {"values": values, "segment": segment}, **options)

    retried = [push(300, "北", headers={"Idempotency-Key": "push"})]
    retried.append(post("/v1/tail-fits", ERRORS, headers={"Idempotency-Key": "fit"}))
    for call in retried:
        client.request(**call).raise_for_status()
    wait_until(
        lambda: (
            "tailgauge_queue_depth 0.0" in (text := client.get("/metrics").text)
            and "tailgauge_jobs_running 0.0" in text
        )
    )
    dataset = client.upload("site,loss\nLyon,1.5\n北京,2\n".encode())
    reads = [*jobs.values(), *fits[1:], f"{waiting}/batch", f"/v1/datasets/{dataset}"]
    reads += [f"{monitor}/{part}" for part in ("alerts", "fits", "errors")]
    reads += ["/v1/monitors", "/v1/tail-parameters", "/v1/webhooks/secret"]
    calls = [*({"method": "GET", "url": url} for url in reads), *retried]
    document = client.get("/openapi.json").json()
    for kind, route in (("scorecards", "scores"), ("survival-models", "predictions")):
        operation = document["paths"][f"/v1/{kind}/{{id}}/{route}"]["post"]
        body = example_bodies(operation, document["components"]["schemas"])[0]
        calls.append(post(f"{jobs[kind]}/{route}", body["json"]))
    queries = [post(f"{fit}/query", {"return_periods": [77], "confidence": 0.9}) for fit in fits]

    def answered(calls):
        return [[call, client.request(**call).raise_for_status().json()] for call in calls]

    found = {"key": key, "jobs": jobs, "waiting": waiting, "monitor": monitor, "dataset": dataset}
    found |= {"answers": answered(calls), "queries": answered(queries)}
    live = sqlite3.connect(stack.folder / "data" / "tailgauge.db")
    live.execute("VACUUM INTO ?", [str(stack.folder / "tailgauge.db")])
    # What the stored detector goes on to do.
    found["answers"] += answered([push(200, "北")])
    found["stream"] = client.get(monitor, params={"segment": "北"}).json()["stream"]
    return found


if __name__ == "__main__":
    with Stack() as stack:
        (stack.folder / "expected.json").write_text(json.dumps(fill(stack)))
        with tarfile.open(Path(__file__).with_name(f"{sys.argv[1]}.tar.xz"), "x:xz") as archive:
            for name in ("tailgauge.db", "expected.json"):
                archive.add(stack.folder / name, name)
