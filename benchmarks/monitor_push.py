"""The rate of pushes, beside an endpoint that only parses a batch and commits it.

python -m benchmarks.monitor_push [millions of values to age a monitor by] [back end]
"""

import http.client
import itertools
import json
import statistics
import sys
import time

import numpy as np
import sqlalchemy as sa

from app.cli import cli
from app.features.monitors.push import push
from app.features.monitors.routes import router
from app.features.monitors.spec import ErrorBatch
from app.infra.idempotency import IdempotentRequest
from app.resources.project import ProjectDep
from app.risk.core import Spec, Values
from benchmarks.common import print_table
from tests.support.stack import BACKENDS, Stack, default_project

ROUNDS, ROUND_SECONDS = 7, 0.15


def serve_with_floor():
    """The real service, with one more route."""
    floor = sa.Table("floor", sa.MetaData(), sa.Column("content", sa.LargeBinary))
    insert = floor.insert()

    class Batch(Spec):
        values: Values

    @router.put("/floor")
    def make_floor(project: ProjectDep) -> None:
        with project.database.write() as connection:
            floor.create(connection)
            if connection.dialect.name == "postgresql":
                # As for a monitor's values: trying to compress them would slow the floor.
                connection.exec_driver_sql("ALTER TABLE floor ALTER content SET STORAGE EXTERNAL")

    @router.post("/floor")
    def push_to_floor(batch: Batch, project: ProjectDep) -> int:
        with project.database.write() as connection:
            connection.execute(insert, {"content": np.array(batch.values, float).tobytes()})
        return len(batch.values)

    cli(sys.argv[2:])


class Pusher:
    """One connection, on a client light enough not to hide the difference."""

    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.rng, self.keys = np.random.default_rng(0), itertools.count()

    def values(self, size):
        return np.abs(self.rng.standard_t(5, size)).tolist()

    def bodies(self, size, **fields):
        # Enough different values that a monitor sees an ordinary stream.
        bodies = [{"values": self.values(size), **fields} for _ in range(max(400_000 // size, 1))]
        return itertools.cycle([json.dumps(body).encode() for body in bodies])

    def post(self, path, body, keyed=False):
        headers = {"Idempotency-Key": str(next(self.keys))} if keyed else {}
        self.connection.request("POST", path, body, headers)
        response = self.connection.getresponse()
        assert response.status == 200, response.read()
        response.read()

    def rates(self, *cases):
        """Requests a second for each case, taken in turns so that noise hits all alike."""
        rounds = [[self._rate(*case) for case in cases] for _ in range(ROUNDS + 1)]
        return [statistics.median(rates) for rates in zip(*rounds[1:], strict=True)]

    def _rate(self, path, bodies, keyed=False):
        started, count = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < ROUND_SECONDS:
            self.post(path, next(bodies), keyed)
            count += 1
        return count / seconds


def age(stack, name, values, times):
    """By the service's own push, but without the JSON, which would be most of the time."""
    project, batch = default_project(**stack.settings), ErrorBatch(values=values)
    database = project.database
    for _ in range(times):
        push(project, name, batch, IdempotentRequest(project.name, None))
    # The measurement must not pay for writing all this out.
    with database.read() as connection:
        checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)" if database.is_sqlite else "CHECKPOINT"
        connection.exec_driver_sql(checkpoint)
    database.engine.dispose()


def rows(backend, millions):
    command = [sys.executable, "-m", "benchmarks.monitor_push", "cli"]
    with Stack(backend, command=command) as stack:
        pusher, database = Pusher(stack.port), "SQLite" if backend == "embedded" else "Postgres"
        stack.client.put("/v1/floor").raise_for_status()
        spec = {"baseline": {"values": pusher.values(20_000)}, "retention_values": 10**12}
        for name in ("new", "aged"):
            stack.client.put(f"/v1/monitors/{name}", json=spec).raise_for_status()
        new, aged = "/v1/monitors/new/errors", "/v1/monitors/aged/errors"
        age(stack, "aged", pusher.values(1_000_000), millions)
        for size in (100, 10_000):
            plain = pusher.bodies(size)
            cases = {
                "Parse and commit only": ("/v1/floor", plain),
                "Push": (new, plain),
                "Push with an Idempotency-Key": (new, plain, True),
                "Push to a segment": (new, pusher.bodies(size, segment="eu")),
                f"Push after {millions} million values": (aged, plain),
            }
            rates = pusher.rates(*cases.values())
            for case, rate in zip(cases, rates, strict=True):
                figures = (f"{rate:,.0f}", f"{rate * size:,.0f}", f"{rate / rates[0]:.2f}")
                yield database, f"{size:,}", case, *figures, "" if rate is rates[0] else "≥ 0.5"


def main(millions="5", *backends):
    print_table(
        "Pushes through HTTP, from one client, with refits running",
        ["Database", "Batch", "Request", "Requests/s", "Values/s", "Share of floor", "Target"],
        (row for backend in backends or BACKENDS for row in rows(backend, int(millions))),
    )


if __name__ == "__main__":
    serve_with_floor() if sys.argv[1:2] == ["cli"] else main(*sys.argv[1:])
