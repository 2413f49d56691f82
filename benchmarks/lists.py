"""A page of a list, through HTTP, with 100,000 jobs stored. Name `embedded` or `celery`."""

import sys

import numpy as np

from app.jobs.tables import jobs
from app.resources.labels import name_values
from benchmarks.common import duration, median_seconds, print_table
from tests.support.stack import BACKENDS, Stack, default_project

JOBS = 100_000
FIT = {"dataset": "sample:errors", "column": "error"}
KINDS = {"tail-fits": 0.8, "assessments": 0.1, "forecasts": 0.099, "simulations": 0.001}
STATUSES = {"succeeded": 0.969, "failed": 0.03, "cancelled": 0.001}
SUBJECTS = ["Fraud", "Delivery time", "Churn", "Demand forecast", "Claims severity"]


def job_id(number):
    return f"{number:016x}{'0' * 12}"


SEARCHES = {
    "All": "jobs",
    "All, 90,000 deep": f"jobs?cursor={job_id(JOBS // 10)}",
    "A common kind": "tail-fits",
    "A rare kind": "simulations",
    "A common status": "jobs?status=succeeded",
    "A rare status": "jobs?status=cancelled",
    "A kind and a status that none has": "tail-fits?status=queued",
    "`q`, many": "jobs?q=fraud",
    "`q`, one": "jobs?q=nightly+run+1234+v",
    "`q`, none": "jobs?q=zebra",
    "`q`, none, after two words that all have": "jobs?q=nightly+run+zebra",
    "`q`, none, with a kind and a status": "tail-fits?q=zebra&status=succeeded",
    "A common tag": "jobs?tag=env:prod",
    "A common tag, 90,000 deep": f"jobs?tag=env:prod&cursor={job_id(JOBS // 10)}",
    "A rare tag": "jobs?tag=run:1234",
    "A common tag and a rare one": "jobs?tag=env:prod&tag=run:1234",
    "Two common tags that never meet": "jobs?tag=env:prod&tag=owner:intern",
    "A common tag and a rare kind": "simulations?tag=env:prod",
    "A common tag and a rare status": "jobs?tag=env:prod&status=cancelled",
    "A common tag and `q`, many": "jobs?tag=env:prod&q=fraud",
    "A common tag and `q`, none": "jobs?tag=env:prod&q=zebra",
    "Everything at once": "assessments?tag=env:prod&tag=team:3&q=fraud&status=failed",
}


def labels(rng, number):
    tags = {"env": "prod"} if rng.random() < 0.8 else {"env": "test", "owner": "intern"}
    tags |= {"team": str(rng.integers(10)), "run": str(number // 10)}
    name = f"{SUBJECTS[rng.integers(len(SUBJECTS))]} nightly run {number // 10} v{number % 10}"
    return name_values(name) | {"tags": tags}


def fill(stack):
    """Copies of a real fit's row. A tenth keep its 18 kB result, and the others 1 kB of it.

    One in 5,000 has a result as long as that of 1,000 groups.
    """
    project, rng = default_project(**stack.settings), np.random.default_rng(0)
    real = project.find(jobs, stack.client.run("tail-fits", FIT)["id"])._asdict()
    kinds, statuses = (rng.choice([*of], JOBS, p=[*of.values()]) for of in (KINDS, STATUSES))
    whole, rows, tags = real["result"], [], []
    for number, kind, status in zip(range(JOBS), kinds.tolist(), statuses.tolist(), strict=True):
        result = whole[:1000] if number % 10 else whole if number % 5000 else whole * 1000
        own = {"id": job_id(number), "kind": kind, "status": status, "result": result}
        own["result_length"] = len(result)
        rows.append(row := real | own | labels(rng, number))
        terms = [*row["tags"], *map(":".join, row["tags"].items())]
        tags += [(project.name, term, row["id"]) for term in terms]
    with project.database.write() as connection:
        connection.execute(jobs.insert(), rows)
        cursor = connection.connection.cursor()
        if project.database.is_sqlite:
            cursor.executemany("INSERT INTO job_tags VALUES (?, ?, ?)", sorted(tags))
        else:
            with cursor.copy("COPY job_tags FROM STDIN") as copy:
                for tag in tags:
                    copy.write_row(tag)
    if not project.database.is_sqlite:
        # As autovacuum would have done while the jobs came in.
        with project.database.read() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def pages(client):
    for name, path in SEARCHES.items():
        items = client.get(f"/v1/{path}").json()["data"]
        seconds = median_seconds(lambda p=path: client.get(f"/v1/{p}"), at_least=15, budget=0.2)
        yield [name, len(items), duration(seconds)]


if __name__ == "__main__":
    for backend in sys.argv[1:] or BACKENDS:
        with Stack(backend) as stack:
            fill(stack)
            title = f"A page of up to 50 of {JOBS:,} jobs, {backend} (target: under 20 ms)"
            print_table(title, ["Search", "Items", "Median"], pages(stack.client))
