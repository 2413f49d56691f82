"""Every fault, on both back ends, with 200 mixed jobs and a stream of pushes in flight."""

import time

from benchmarks.common import duration, print_table
from tests.support.drill import drill, faults_of
from tests.support.stack import BACKENDS


def rows():
    for backend in BACKENDS:
        started, faults = time.perf_counter(), list(faults_of(backend))
        counts = drill(backend, 200, faults)
        yield [backend, len(faults), *counts.values(), duration(time.perf_counter() - started)]


if __name__ == "__main__":
    header = [
        "Back end",
        "Faults",
        "Jobs ended once",
        "Pushes kept once",
        "Parts",
        "Redone",
        "Time",
    ]
    print_table("Faults (the run stops at the first broken guarantee)", header, rows())
