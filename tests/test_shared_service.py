"""A quick slice of `benchmarks.shared_service`, in which order stands for time."""

from tests.support.greed import ACTS, ASYNC
from tests.support.neighbours import neighbours
from tests.support.stack import missing_programs, require_programs, wait_until


def test_two_projects_are_served_while_a_third_holds_all_that_it_may(tmp_path):
    require_programs(missing_programs())
    with neighbours("celery", scale=0.01, n_workers=1) as service:
        greedy, journal = service.greedy, tmp_path / "journal"
        # These never give way by themselves: one keeps the seat, and the other is on the spare.
        stuck = {"fault": "stuck", "journal": str(journal)}
        jobs = [greedy.client.post("/v1/toys", json=stuck, headers=ASYNC) for _ in "ab"]
        wait_until(lambda: journal.exists() and len(journal.read_text().splitlines()) == 2)

        seconds, _ = service.during(*(getattr(greedy, name) for name in ACTS))
        assert all(seconds.values())
        for job in jobs:
            assert greedy.client.get(job.headers["location"]).json()["status"] == "running"
