"""Keep a database as this version writes it: `python -m tests.stored.write <version>`.

Run it once for each release that changes what is stored, and never rewrite an older file.
"""

import json
import sqlite3
import sys
import tarfile
from pathlib import Path

from app.catalog import ANALYSES
from tests.stack import Stack, wait_until
from tests.tour import EXTERNAL_RUN, alarmed_monitor, example_bodies

# Simulated data only, since the file is committed.
ASSESSMENT = {
    "dataset": "sample:errors",
    "target": "actual",
    "model": {"type": "ridge"},
    "rounds": 5,
}


def fill(stack):
    """Store one of everything, and return the calls whose answers must never change."""
    client = stack.client
    key = stack.cli("keys", "create").stdout.strip()
    client.headers["Authorization"] = f"Bearer {key}"
    specs = {kind: next(iter(analysis.examples.values())) for kind, analysis in ANALYSES.items()}
    jobs = {
        kind: client.run(kind, spec)["links"]["self"]
        for kind, spec in (specs | {"assessments": ASSESSMENT}).items()
    }
    waiting = client.finish(client.post("/v1/simulations", json=EXTERNAL_RUN))["links"]["self"]
    monitor = f"/v1/monitors/{alarmed_monitor(client)}"
    wait_until(
        lambda: (
            "tailgauge_queue_depth 0.0" in (text := client.get("/metrics").text)
            and "tailgauge_jobs_running 0.0" in text
        )
    )
    dataset = client.upload("site,loss\nLyon,1.5\n北京,2\n".encode())
    reads = [
        *jobs.values(),
        f"{waiting}/batch",
        f"/v1/datasets/{dataset}",
        f"{monitor}/alerts",
        "/v1/tail-parameters",
    ]
    calls = [{"method": "GET", "url": url} for url in reads]
    paths = client.get("/openapi.json").json()["paths"]
    score = example_bodies(paths["/v1/scorecards/{id}/scores"]["post"], {})[0]
    calls.append({"method": "POST", "url": f"{jobs['scorecards']}/scores", **score})
    answers = [[call, client.request(**call).raise_for_status().json()] for call in calls]
    return {
        "key": key,
        "jobs": jobs,
        "waiting": waiting,
        "monitor": monitor,
        "dataset": dataset,
        "answers": answers,
    }


if __name__ == "__main__":
    with Stack() as stack:
        (stack.folder / "expected.json").write_text(json.dumps(fill(stack)))
        live = sqlite3.connect(stack.folder / "data" / "tailgauge.db")
        live.execute("VACUUM INTO ?", [str(stack.folder / "tailgauge.db")])
        with tarfile.open(Path(__file__).with_name(f"{sys.argv[1]}.tar.xz"), "x:xz") as archive:
            for name in ("tailgauge.db", "expected.json"):
                archive.add(stack.folder / name, name)
