"""What one project can ask of a shared service within its limits, at a scale of 1 or less."""

import contextlib
import io
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import polars as pl

from app.datasets.samples import loans
from app.features.monitors.spec import LARGEST_PUSH, MOST_SEGMENTS
from app.features.tail_fits.run import MOST_GROUPS

ASYNC = {"Prefer": "respond-async"}
_PIECE = 2**18
MONITOR = "/v1/monitors/large"
LIFETIMES = {
    "dataset": "sample:lifetimes",
    "duration": "months",
    "event": "failed",
    "features": ["load"],
}
FOREST = {
    "dataset": "sample:diabetes",
    "target": "target",
    "model": {"type": "random_forest", "params": {"n_estimators": 2000}},
    "rounds": 200,
}


def _parquet(table):
    table.write_parquet(file := io.BytesIO())
    return file.getvalue()


def _values(count, **others):
    """As JSON of about 12 bytes a value, so that ten million nearly fill a body."""
    values = pl.Series(np.random.default_rng(0).exponential(size=count).round(9))
    listed = values.cast(pl.String).str.join(",").item()
    return f'{json.dumps(others)[:-1]}{"," * bool(others)}"values":[{listed}]}}'.encode()


class Greedy:
    """Each public method is one act, which may be repeated."""

    def __init__(self, client, hanging_url, scale):
        self.client, self._hanging_url, self._scale = client, hanging_url, scale
        self.failures = []
        rng = np.random.default_rng(0)
        self._body = _values(self._scaled(9_999_990))
        self._batch = _values(self._scaled(LARGEST_PUSH))
        segments = [*map(str, range(self._scaled(MOST_SEGMENTS)))] * 1000
        self._to_every_segment = _values(len(segments), segments=segments)
        self._file = _parquet(pl.DataFrame(rng.exponential(size=(10, self._scaled(3_200_000))).T))
        self._table = client.upload(self._file)
        applicants = loans.frame().sample(self._scaled(10_000_000), with_replacement=True, seed=0)
        self._applicants = client.upload(_parquet(applicants))
        self._card = client.run("scorecards", {"dataset": "sample:loans", "target": "defaulted"})
        self._survival = client.run("survival-models", LIFETIMES)["links"]["self"]
        self._report, self._backlog = self._card["links"]["report"], []

    def _scaled(self, count):
        return max(round(count * self._scale), 2)

    def _send(self, method, url, **options):
        """Where the new thing is, unless it was refused for now or a fault cut the line."""
        if len(body := options.get("content", b"")) > _PIECE:
            # Sent whole, it would hold the interpreter's lock against the timed calls.
            options["content"] = (body[at : at + _PIECE] for at in range(0, len(body), _PIECE))
        with contextlib.suppress(httpx.TransportError):
            response = self.client.request(method, url, **options)
            if response.status_code == 500 or response.status_code in range(400, 429):
                self.failures.append((method, url, response.text))
            return response.headers.get("location")
        return None

    def _job(self, url, **options):
        """Wait for it a while, and delete it so that the disk does not fill."""
        if job := self._send("POST", url, headers=ASYNC, **options):
            self._send("GET", job, headers={"Prefer": f"wait={30 * self._scale}"})
            self._send("DELETE", job)

    def _at_once(self, count, call):
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(call, range(count)))

    def send_the_largest_body(self):
        self._job("/v1/tail-fits", content=self._body)

    def store_and_delete_a_large_table(self):
        if dataset := self._send("POST", "/v1/datasets", content=self._file):
            self._send("DELETE", dataset)

    def fit_twelve_columns_at_once(self):
        specs = [{"dataset": self._table, "column": f"column_{at % 10}"} for at in range(12)]
        self._at_once(len(specs), lambda at: self._job("/v1/tail-fits", json=specs[at]))

    def abandon_ten_downloads(self):
        def peek(_index):
            url = f"/v1/datasets/{self._table}/download"
            with contextlib.suppress(httpx.TransportError), self.client.stream("GET", url) as file:
                pieces = file.iter_bytes()
                next(pieces)
                time.sleep(0.5)

        self._at_once(10, peek)

    def score_the_largest_table(self):
        spec = {"scorecard": self._card["id"], "dataset": self._applicants}
        self._job("/v1/scorings", json=spec)

    def change_a_large_monitor(self):
        baseline = b'{"window":1000000,"baseline":' + self._batch + b"}"
        self._send("PUT", MONITOR, content=baseline)
        for _ in range(3):
            self._send("POST", f"{MONITOR}/errors", content=self._batch)
        self._send("POST", f"{MONITOR}/errors", content=self._to_every_segment)
        self._send("PUT", MONITOR, json={"false_alarm_period": 5000, "confidence": 0.9})
        time.sleep(3 * self._scale)
        self._send("POST", f"{MONITOR}/rebaseline", json={})
        self._send("DELETE", MONITOR)

    def announce_to_a_receiver_that_hangs(self):
        spec = {"quick": True, "webhook": {"url": self._hanging_url}}
        for _ in range(self._scaled(500)):
            self._send("POST", "/v1/toys", json=spec)

    def flood_with_small_fits(self):
        body, deadline = _values(1000), time.monotonic() + 3 * self._scale

        def call(_index):
            while time.monotonic() < deadline:
                self._send("POST", "/v1/tail-fits", content=body)

        self._at_once(32, call)

    def ask_for_twelve_of_the_longest_answers(self):
        rows = [{"load": 1}] * self._scaled(500)
        url, query = f"{self._survival}/predictions", {"rows": rows, "horizons": [12] * 1000}
        self._at_once(self._scaled(12), lambda _index: self._send("POST", url, json=query))

    def draw_twelve_reports_at_once(self):
        self._at_once(self._scaled(12), lambda _index: self._send("GET", self._report))

    def queue_long_jobs(self):
        """They stay, and hold every worker from now on."""
        groups = self._scaled(MOST_GROUPS)
        grouped = _values(200 * groups, group=[*range(groups)] * 200, bootstrap=200)
        kinds = [("assessments", json.dumps(FOREST)), ("tail-fits", grouped)]
        for kind, body in itertools.islice(
            itertools.cycle(kinds), len(self._backlog), self._scaled(12)
        ):
            self._backlog.append(self._send("POST", f"/v1/{kind}", content=body, headers=ASYNC))
        time.sleep(8 * self._scale)


ACTS = [name for name in vars(Greedy) if not name.startswith("_")]
