"""Two projects' latencies beside a third that is as greedy as the limits allow.

python -m benchmarks.shared_service [back end [act of tests.support.greed, all or faults ...]]
"""

import statistics
import sys
import threading
import time

from app.infra.settings import Settings
from benchmarks.common import duration, print_table
from tests.support.drill import LEASE_SECONDS, faults_of
from tests.support.greed import ACTS
from tests.support.neighbours import neighbours


def all_acts_until(service, finish):
    """Every act again and again, for as long as `finish` takes."""
    over = threading.Event()

    def repeat(act):
        act()
        while not over.is_set():
            act()

    def finishing():
        try:
            finish()
        finally:
            over.set()

    acts = [getattr(service.greedy, name) for name in ACTS]
    return service.during(finishing, *(lambda act=act: repeat(act) for act in acts))


def phases(service, only):
    def break_things():
        for fault in faults_of(service.stack.backend).values():
            time.sleep(1)
            fault(service.stack)

    yield "Does nothing", service.during(lambda: time.sleep(4))
    for name in only or [*ACTS, "all", "faults"]:
        if name == "all":
            yield "All of these at once", all_acts_until(service, lambda: None)
        elif name == "faults":
            yield "And every fault on top", all_acts_until(service, break_things)
        else:
            yield name.replace("_", " ").capitalize(), service.during(getattr(service.greedy, name))


def cells(phase, seconds, peaks):
    times = (
        f"{duration(statistics.median(own))}, {duration(max(own))}" for own in seconds.values()
    )
    return [phase, *times, *(f"{peak:,.0f}" for peak in peaks)]


if __name__ == "__main__":
    backend = sys.argv[1] if sys.argv[1:] else "celery"
    settings = {"worker_niceness": Settings().worker_niceness, "lease_seconds": 2 * LEASE_SECONDS}
    with neighbours(backend, 1, **settings) as service:
        print_table(
            f"The median and the longest time, and peak memory ({backend})",
            ["The greedy project", *service.timed.calls, "API, MB", "All processes, MB"],
            (cells(phase, *measured) for phase, measured in phases(service, sys.argv[2:])),
        )
