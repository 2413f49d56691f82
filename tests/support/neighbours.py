"""Three projects on one service: one greedy, and two that time their ordinary calls."""

import collections
import contextlib
import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx
import numpy as np
import psutil
import sqlalchemy as sa

from app.infra.database import UNAVAILABLE, now
from app.jobs.tables import jobs
from app.keys import store
from tests.support.drill import persist
from tests.support.greed import Greedy
from tests.support.mock_server import mock_server
from tests.support.stack import TOY_COMMAND, Client, Stack, default_project, wait_until

API_CAP_MB, JOB_CAP_MB = 1000, 4096
_REFIT_EVERY, _BATCH = 200, 100
_PUSHED, _REFITTED = "/v1/monitors/pushed", "/v1/monitors/refitted"


class Timed:
    """Each call gives its own seconds, or is timed whole."""

    def __init__(self, pipeline, analyst, receiver, database):
        self._database = database
        self._pipeline, self._analyst, self._receiver = pipeline, analyst, receiver
        self._rng = np.random.default_rng(0)
        baseline = {"baseline": self._values(2000)}
        persist(pipeline, "PUT", _PUSHED, json={**baseline, "refit_every": 10**9})
        persist(pipeline, "PUT", _REFITTED, json={**baseline, "refit_every": _REFIT_EVERY})
        self._pushed = 0
        self._fit = self._values(1000)
        self._queued = {**self._fit, "group": [1, 2] * 500}
        self._expected = analyst.run("tail-fits", self._queued)["result"]
        # With the pause after each. A stream is refitted every two seconds at most.
        self.calls = {
            "/healthz": (self._health, 0.05),
            "Push of 100": (self._push, 0.05),
            "Fit of 1,000": (self._small_fit, 0.5),
            "Job starts": (self._small_job, 1),
            "Refit starts": (self._refit, 2),
            "Event arrives": (self._event, 1),
        }

    def _values(self, count):
        return {"values": self._rng.exponential(size=count).tolist()}

    def _health(self):
        persist(self._analyst, "GET", "/healthz")

    def _push(self):
        receipt = persist(self._pipeline, "POST", f"{_PUSHED}/errors", json=self._values(_BATCH))
        self._pushed += _BATCH
        assert receipt["count"] == self._pushed

    def _small_fit(self):
        persist(self._analyst, "POST", "/v1/tail-fits", json=self._fit)

    def _small_job(self):
        job = persist(self._analyst, "POST", "/v1/tail-fits", json=self._queued)
        while not job["finished_at"]:
            job = persist(self._analyst, "GET", job["links"]["self"], headers={"Prefer": "wait=20"})
        assert job["result"] == self._expected, job["error"]
        created, started = map(datetime.fromisoformat, (job["created_at"], job["started_at"]))
        return (started - created).total_seconds()

    def _refit(self):
        """From the push that makes it due."""
        batch, pushed = self._values(_REFIT_EVERY), now()
        count = persist(self._pipeline, "POST", f"{_REFITTED}/errors", json=batch)["count"]
        newest = functools.partial(persist, self._pipeline, "GET", f"{_REFITTED}/fits?limit=1")
        wait_until(lambda: newest()["data"][0]["count"] == count, 300, 0.1)
        return (wait_until(self._start_of_last_refit, 300) - pushed).total_seconds()

    def _start_of_last_refit(self):
        query = sa.select(sa.func.max(jobs.c.started_at)).filter_by(project="pipeline")
        with contextlib.suppress(*UNAVAILABLE), self._database.read() as connection:
            return connection.scalar(query)

    def _event(self):
        spec = {"quick": True, "webhook": {"url": self._receiver.url}}
        own = persist(self._analyst, "POST", "/v1/toys", json=spec)["id"].encode()
        wait_until(lambda: any(own in each.body for each in self._receiver.requests), 300)


class Neighbours:
    def __init__(self, stack, greedy, timed):
        self.stack, self.greedy, self.timed = stack, greedy, timed

    def during(self, *acts):
        """The seconds of each timed call, and the peak megabytes of the API and of all."""
        seconds, peaks, over = collections.defaultdict(list), [0.0, 0.0], threading.Event()

        def repeat(name, call, pause):
            while True:
                started = time.perf_counter()
                own = call()
                seconds[name].append(time.perf_counter() - started if own is None else own)
                if over.wait(pause):
                    return

        def watch():
            while not over.wait(0.1):
                peaks[:] = map(max, peaks, self._memory())

        with ThreadPoolExecutor(len(self.timed.calls) + len(acts) + 1) as pool:
            probes = [pool.submit(repeat, name, *own) for name, own in self.timed.calls.items()]
            probes.append(pool.submit(watch))
            try:
                for act in [pool.submit(act) for act in acts]:
                    act.result()
            finally:
                over.set()
            for probe in probes:
                probe.result()
        assert self.greedy.failures == []
        assert peaks[0] < API_CAP_MB
        return {name: seconds[name] for name in self.timed.calls}, peaks

    def _memory(self):
        api, total = 0.0, 0.0
        for name, process in list(self.stack.processes.items()):
            with contextlib.suppress(psutil.Error, KeyError):
                if name == "api":
                    api = psutil.Process(process.pid).memory_info().rss / 1e6
                if name == "api" or "worker" in name:
                    family = [psutil.Process(process.pid), *self.stack.children(name)]
                    total += sum(each.memory_info().rss for each in family) / 1e6
        return api, total


@contextlib.contextmanager
def neighbours(backend, scale, n_workers=2, **settings):
    """Each worker has one seat. The stack's own client is the analyst's."""
    settings |= {"allowed_hosts": "127.0.0.1", "max_job_memory_mb": JOB_CAP_MB, "spares": True}
    concurrency, answering = 1 if backend == "celery" else n_workers, threading.Event()
    with (
        Stack(backend, command=TOY_COMMAND, concurrency=concurrency, **settings) as stack,
        mock_server() as receiver,
        mock_server(lambda _request: answering.wait() and (200, b"")) as hanging,
        contextlib.ExitStack() as clients,
    ):
        clients.callback(answering.set)
        for number in range(1, n_workers // concurrency):
            stack.start_worker(f"worker {number}")
        database = default_project(**stack.settings).database

        def client_of(project):
            _, key = store.create(database, "", project, [store.Scope.READ, store.Scope.WRITE])
            options = {"timeout": 300, "trust_env": False, "limits": httpx.Limits()}
            headers = {"Authorization": f"Bearer {key}"}
            return clients.enter_context(Client(base_url=stack.url, headers=headers, **options))

        pipeline, analyst, greedy = map(client_of, ("pipeline", "analyst", "greedy"))
        clients.callback(database.engine.dispose)
        stack.client.headers = analyst.headers
        timed = Timed(pipeline, analyst, receiver, database)
        yield Neighbours(stack, Greedy(greedy, hanging.url, scale), timed)
