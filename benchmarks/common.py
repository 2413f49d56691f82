"""Timing and tables, shared by the benchmarks."""

import statistics
import time


def median_seconds(call, *, at_least=3, budget=1.0):
    """The median wall time of `call` after one warm-up, repeated for about `budget` seconds."""
    call()
    times, deadline = [], time.perf_counter() + budget
    while len(times) < at_least or time.perf_counter() < deadline:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def wide_bounds(client):
    """The path and body that predict a row with a limit, by as many features as the sample card."""
    limit = {"tolerance": 30, "period": 100}
    features = ["income", "assets", "utilisation", "late_payments", "age", "home", "purpose"]
    spec = {"dataset": "sample:loans", "column": "amount", "features": [*features, "defaulted"]}
    row = dict(zip(spec["features"], [90, 0, 0.85, 1, 27, "rent", "car", 0], strict=True))
    job = client.run("bounds", {**spec, "limit": limit})
    assert job["result"]["depends_on_row"]
    return f"{job['links']['self']}/predictions", {"rows": [row]}


def duration(seconds):
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def print_table(title, header, rows):
    """As Markdown, ready for the page of figures."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
