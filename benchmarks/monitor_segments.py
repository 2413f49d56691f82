"""How long another monitor's pushes wait while one with 1,000 segments is changed.

python -m benchmarks.monitor_segments [back end]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common import duration, print_table
from tests.support.stack import BACKENDS, Stack

SEGMENTS, VALUES_EACH = 1000, 200


def requests(rng):
    def errors(n):
        return np.abs(rng.normal(size=n)).round(4).tolist()

    def push():
        return {
            "values": errors(SEGMENTS * VALUES_EACH),
            "segments": [*range(SEGMENTS)] * VALUES_EACH,
        }

    limit = {"tolerance": 6, "period": 1000}
    return {
        "A push that makes them all": ("POST", "/errors", push()),
        "A push to them all": ("POST", "/errors", push()),
        "A given baseline": ("POST", "/rebaseline", {"baseline": {"values": errors(20_000)}}),
        "Another push to them all": ("POST", "/errors", push()),
        "A new limit and period": ("PUT", "", {"limit": limit, "false_alarm_period": 1e6}),
        "Their own values as baselines": ("POST", "/rebaseline", {}),
    }


def rows(backend):
    rng = np.random.default_rng(0)
    with Stack(backend, worker_niceness=15) as stack, ThreadPoolExecutor(1) as pool:
        client = stack.client
        spec = {"baseline": {"values": np.abs(rng.normal(size=20_000)).tolist()}, "warm_up": 100}
        for name in ("large", "other"):
            client.put(f"/v1/monitors/{name}", json=spec).raise_for_status()
        for case, (method, suffix, body) in requests(rng).items():
            began, waits = time.perf_counter(), []
            answer = pool.submit(client.request, method, f"/v1/monitors/large{suffix}", json=body)
            while not answer.done():
                started, batch = time.perf_counter(), {"values": [abs(rng.normal())]}
                client.post("/v1/monitors/other/errors", json=batch).raise_for_status()
                waits.append(time.perf_counter() - started)
                time.sleep(0.01)
            answer.result().raise_for_status()
            times = (time.perf_counter() - began, np.median(waits), max(waits))
            yield "SQLite" if backend == "embedded" else "Postgres", case, *map(duration, times)


def main(*backends):
    print_table(
        f"A monitor with {SEGMENTS:,} segments, and pushes to another meanwhile",
        ["Database", "Request", "It takes", "The other's median push", "Its slowest"],
        (row for backend in backends or BACKENDS for row in rows(backend)),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
