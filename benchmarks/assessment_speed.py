"""Whole assessments through HTTP against plain scikit-learn loops.

python -m benchmarks.assessment_speed [forest] [own] [linear] [memory]

A plain loop's rounds all cost the same, so a tenth of its 200 are timed, after one to warm up.
"""

import sys
import time

import numpy as np
import polars as pl
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tailgauge_client import Client

from app.risk.assessment.splits import Splitter
from benchmarks.common import duration, print_table
from tests.support.assessments import errors_of
from tests.support.stack import Stack

ROUNDS, TIMED = 200, 20
ROWS, FEATURES = 100_000, 50
DIABETES = {"dataset": "sample:diabetes", "target": "target"}
HEADER = ["Assessment", "Rounds", "Tailgauge", "Plain loop", "Faster by", "Target"]


def plain_loop_seconds(model, x, y):
    model.fit(x, y).predict(x)
    started = time.perf_counter()
    for train, test in ShuffleSplit(TIMED, test_size=0.2, random_state=0).split(x):
        np.abs(y[test] - model.fit(x[train], y[train]).predict(x[test]))
    return (time.perf_counter() - started) * ROUNDS / TIMED


def timed(client, spec):
    started = time.perf_counter()
    result = client.run("assessments", spec)["result"]
    return result, time.perf_counter() - started


def row(name, rounds, ours, plain, target):
    return [name, rounds, duration(ours), duration(plain), f"{plain / ours:.1f}x", target]


def forest(client):
    plain = plain_loop_seconds(RandomForestRegressor(), *load_diabetes(return_X_y=True))
    (auto, quick), (full, slow) = (
        timed(client, {**DIABETES, "rounds": n}) for n in ("auto", ROUNDS)
    )
    rows = [
        row("default", auto["rounds"], quick, plain, "6x"),
        row("fixed", ROUNDS, slow, plain, "1.7x"),
    ]
    print_table("Random forest on the diabetes data", HEADER, rows)
    ours, theirs = (r["tail"]["gpd"]["return_levels"][1]["level"]["estimate"] for r in (auto, full))
    print(f"\n1 in 1,000: {ours:.1f} against {theirs:.1f}, {ours / theirs - 1:+.1%} (target 5%).")


def own(client):
    """The first call also starts the processes that train."""
    x, y = load_diabetes(return_X_y=True)
    plain, rows = plain_loop_seconds(RandomForestRegressor(), x, y), []
    with Client(str(client.base_url), trust_env=False, progress=False) as tg:
        for seed, name in enumerate(["first call", "second call", "third call"]):
            started = time.perf_counter()
            rounds = tg.assess(RandomForestRegressor(), x, y, seed=seed).result.rounds
            rows.append(row(name, rounds, time.perf_counter() - started, plain, "5x"))
    print_table("scikit-learn's own default forest, through the Python client", HEADER, rows)


def large_table(client):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, FEATURES))
    y = x @ rng.normal(size=FEATURES) + rng.standard_t(5, size=len(x))
    return x, y, {"dataset": client.upload(pl.DataFrame(x).with_columns(y=y)), "target": "y"}


def linear(client):
    x, y, table = large_table(client)
    (split,) = Splitter("random", np.arange(len(y)), 0.2, seed=0).splits(range(ROUNDS - 1, ROUNDS))
    train, rows = np.setdiff1d(np.arange(len(y)), split.test), []
    scaled_ridge = make_pipeline(StandardScaler(), Ridge())
    for kind, models in {"linear": [LinearRegression()], "ridge": [scaled_ridge, Ridge()]}.items():
        spec = {**table, "model": {"type": kind}, "rounds": ROUNDS}
        # The first two runs are to warm up.
        results, seconds = zip(*(timed(client, spec) for _ in range(5)), strict=True)
        ours = np.median(seconds[2:])
        errors = errors_of(client, results[-1]).filter(round=split.index)["error"]
        for model in models:
            theirs = np.abs(y - model.fit(x[train], y[train]).predict(x))[split.test]
            name = "ridge, against an unscaled one" if isinstance(model, Ridge) else kind
            cells = row(name, ROUNDS, ours, plain_loop_seconds(model, x, y), "8x")
            rows.append([*cells, f"{np.abs(errors.to_numpy() - theirs).max():.0e}"])
    print_table(f"{ROWS:,} rows by {FEATURES} features", [*HEADER, "Errors differ by"], rows)


def memory():
    """Each in a new worker, since allocators keep some of what an earlier job has freed."""
    rows = []
    for rounds in (ROUNDS, 10 * ROUNDS):
        with Stack(concurrency=1) as stack:
            client = stack.client
            spec = {**large_table(client)[2], "model": {"type": "ridge"}, "rounds": rounds}
            job = client.post("/v1/assessments", json=spec, headers={"Prefer": "wait=0"}).json()
            sizes = []
            while job["finished_at"] is None:
                sizes += [worker.memory_info().rss for worker in stack.children("api")]
                time.sleep(0.02)
                job = client.get(job["links"]["self"]).json()
            kept = client.get(f"/v1/datasets/{job['result']['errors_dataset']}").json()["n_rows"]
            rows.append([rounds, f"{kept:,}", f"{max(sizes) / 2**20:.0f} MB"])
    title = f"Memory, ridge on {ROWS:,} by {FEATURES} (target: no growth)"
    print_table(title, ["Rounds", "Errors kept", "Worker's peak"], rows)


def main(parts):
    if timings := [part for part in (forest, own, linear) if part.__name__ in parts]:
        with Stack() as stack:
            # Workers import scikit-learn with their first job.
            for _ in range(2):
                stack.client.run("assessments", {**DIABETES, "model": {"type": "knn"}})
            for part in timings:
                part(stack.client)
    if "memory" in parts:
        memory()


if __name__ == "__main__":
    main(sys.argv[1:] or ["forest", "own", "linear", "memory"])
