"""Requests a second under 32 callers, and what each request costs the server.

python -m benchmarks.throughput [back end]
"""

import asyncio
import json
import sys
import time

import numpy as np
import psutil

from app.cli import cli
from app.features.scorecards.routes import router
from app.infra.lanes import brief
from app.keys import store
from app.resources.project import ProjectDep
from app.risk.core import Spec
from benchmarks.common import duration, print_table, wide_bounds
from tests.support.stack import BACKENDS, Stack, default_project, wait_until
from tests.support.tour import example_bodies

CALLERS, SECONDS = 32, 2
COMMAND = [sys.executable, "-m", "benchmarks.throughput"]
EMPTY, BRIEF = "An empty route", "The same with no thread"


def add_empty_routes():
    """They check the key and take their turn, as every route does, and nothing else."""

    @router.post("/empty")
    def do_nothing(body: Spec, project: ProjectDep) -> None:
        pass

    router.post("/brief")(brief(do_nothing))


def calls(client):
    """Each a method, the paths that the callers share out, and a body."""
    rng = np.random.default_rng(0)
    card = client.run("scorecards", {"dataset": "sample:loans", "target": "defaulted"})
    paths = client.get("/openapi.json").json()["paths"]
    score = example_bodies(paths["/v1/scorecards/{id}/scores"]["post"], {})[0]["json"]
    bounds, row = wide_bounds(client)
    monitors = [f"/v1/monitors/{number}" for number in range(8)]
    baseline = {"values": rng.exponential(size=2000).tolist()}
    for path in monitors:
        client.put(path, json={"baseline": baseline, "refit_every": 10**9}).raise_for_status()
    pushes = [f"{path}/errors" for path in monitors]
    return {
        "/healthz": ("GET", ["/healthz"], None),
        EMPTY: ("POST", ["/v1/scorecards/empty"], {}),
        BRIEF: ("POST", ["/v1/scorecards/brief"], {}),
        "Score of one row": ("POST", [f"{card['links']['self']}/scores"], score),
        "Bounds of one row": ("POST", [bounds], row),
        "Push of one value": ("POST", pushes, {"values": [0.7]}),
        "Push of 100": ("POST", pushes, {"values": rng.exponential(size=100).tolist()}),
        "Fit of 1,000": ("POST", ["/v1/tail-fits"], {"values": rng.lognormal(size=1000).tolist()}),
    }


async def count_answers(port, key, call, seconds):
    """On bare sockets, since the callers share the cores with the service."""
    method, paths, body = call
    content, deadline = "" if body is None else json.dumps(body), time.perf_counter() + seconds
    headers = f"Host: localhost\r\nAuthorization: Bearer {key}\r\nContent-Length: {len(content)}"

    async def caller(path):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        request, count = f"{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n{content}".encode(), 0
        while time.perf_counter() < deadline:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
            assert head.startswith(b"HTTP/1.1 20"), answer
            count += 1
        writer.close()
        return count

    return sum(await asyncio.gather(*(caller(paths[at % len(paths)]) for at in range(CALLERS))))


def measure(stack, key, call):
    """Requests a second, and the CPU seconds of each in `serve` and its children."""
    family = [psutil.Process(stack.processes["api"].pid), *stack.children("api")]

    def clocks():
        return np.array([time.perf_counter(), sum(sum(own.cpu_times()[:2]) for own in family)])

    asyncio.run(count_answers(stack.port, key, call, SECONDS / 10))
    before = clocks()
    count = asyncio.run(count_answers(stack.port, key, call, SECONDS))
    seconds, cpu_seconds = clocks() - before
    return count / seconds, cpu_seconds / count


def rows(backend):
    with Stack(backend, command=COMMAND, max_requests_per_second=10**6, concurrency=1) as stack:
        requests = calls(stack.client)
        _, key = store.create(
            default_project(**stack.settings).database, "", "default", store.Scope
        )
        one = {name: measure(stack, key, call) for name, call in requests.items()}
        stack.stop("api")
        stack.settings["api_processes"] = 2
        stack.start_api()
        wait_until(lambda: stack.log("api").count('"ready"') == 3)
        time.sleep(2)
        for name, call in requests.items():
            (rate, cost), (second_rate, _) = one[name], measure(stack, key, call)
            rates = (f"{own:,.0f}" for own in (rate, second_rate))
            yield [backend, name, *rates, duration(cost), f"{cost / one[EMPTY][1]:.1f}x"]


# Spawned API processes import this module again.
add_empty_routes()

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(BACKENDS):
        cli()
    print_table(
        f"Requests a second under {CALLERS} callers (target: one row costs 2x an empty route)",
        ["Back end", "Call", "One process", "Two", "CPU per request", "Against the empty route"],
        (row for backend in sys.argv[1:] or BACKENDS for row in rows(backend)),
    )
