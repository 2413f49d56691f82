"""Whole assessments through HTTP against plain scikit-learn loops.

python -m benchmarks.assessment_speed [forest] [linear] [memory]

A plain loop's rounds all cost the same, so a tenth of its 200 are timed.
"""

import sys
import time

import numpy as np
import polars as pl
import psutil
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from app.risk.assessment.splits import Splitter
from benchmarks.common import duration, median_seconds, print_table
from tests.features.test_assessments import errors_of
from tests.stack import Stack

ROUNDS, TIMED = 200, 20
DIABETES = {"dataset": "sample:diabetes", "target": "target"}
HEADER = ["Assessment", "Rounds", "Tailgauge", "Plain loop", "Faster by", "Target"]


def plain_loop_seconds(model, x, y):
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
    (auto, quick), (full, slow) = (timed(client, {**DIABETES, "rounds": n}) for n in ("auto", 200))
    rows = [
        row("default", auto["rounds"], quick, plain, "6x"),
        row("fixed", 200, slow, plain, "1.7x"),
    ]
    print_table("Random forest on the diabetes data", HEADER, rows)
    ours, theirs = (r["tail"]["gpd"]["return_levels"][1]["level"]["estimate"] for r in (auto, full))
    print(f"\n1 in 1,000: {ours:.1f} against {theirs:.1f}, {ours / theirs - 1:+.1%} (target 5%).")


def large_table(client):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100_000, 50))
    y = x @ rng.normal(size=50) + rng.standard_t(5, size=len(x))
    return x, y, {"dataset": client.upload(pl.DataFrame(x).with_columns(y=y)), "target": "y"}


def linear(client):
    x, y, table = large_table(client)
    (split,) = Splitter("random", np.arange(len(y)), 0.2, seed=0).splits(range(ROUNDS - 1, ROUNDS))
    train, rows = np.setdiff1d(np.arange(len(y)), split.test), []
    scaled_ridge = make_pipeline(StandardScaler(), Ridge())
    for kind, models in {"linear": [LinearRegression()], "ridge": [scaled_ridge, Ridge()]}.items():
        spec = {**table, "model": {"type": kind}, "rounds": ROUNDS}
        ours = median_seconds(lambda spec=spec: client.run("assessments", spec))
        errors = errors_of(client, timed(client, spec)[0]).filter(round=split.index)["error"]
        for model in models:
            theirs = np.abs(y - model.fit(x[train], y[train]).predict(x))[split.test]
            name = "ridge, against an unscaled one" if isinstance(model, Ridge) else kind
            cells = row(name, ROUNDS, ours, plain_loop_seconds(model, x, y), "8x")
            rows.append([*cells, f"{np.abs(errors.to_numpy() - theirs).max():.0e}"])
    print_table("100,000 rows by 50 features", [*HEADER, "Errors differ by"], rows)


def memory(_client):
    rows = []
    for rounds in (200, 1000):
        with Stack(concurrency=1) as stack:
            spec = {**large_table(stack.client)[2], "model": {"type": "ridge"}, "rounds": rounds}
            job = stack.client.post("/v1/assessments", json=spec, headers={"Prefer": "wait=0"})
            workers, peak = stack.children("api"), 0
            while stack.client.get(job.headers["location"]).json()["finished_at"] is None:
                peak = max(peak, *(psutil.Process(each.pid).memory_info().rss for each in workers))
                time.sleep(0.02)
            rows.append([rounds, f"{rounds * 20_000:,}", f"{peak / 2**20:.0f} MB"])
    print_table("Memory, ridge on 100,000 by 50", ["Rounds", "Errors kept", "Worker's peak"], rows)


if __name__ == "__main__":
    with Stack() as service:
        # Workers import scikit-learn with their first job, as the loop did before its clock began.
        for _ in range(2):
            service.client.run("assessments", {**DIABETES, "model": {"type": "knn"}})
        for part in sys.argv[1:] or ["forest", "linear"]:
            {"forest": forest, "linear": linear, "memory": memory}[part](service.client)
