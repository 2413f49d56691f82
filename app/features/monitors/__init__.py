"""Monitors: a pipeline pushes fresh errors, and hears when their tail gets worse."""

import numpy as np

from app.features.monitors import metrics, overview, retention, routes, run, silence
from app.infra.chores import Chore
from app.jobs.analysis import Feature
from app.risk.monitoring import Detector


def _warm() -> None:
    values = np.random.default_rng(0).exponential(size=200)
    list(Detector.from_baseline(values, 1000).scan(values, 0))


FEATURE = Feature(
    tasks=[run.REFIT],
    routers=[routes.router],
    chores=[
        Chore(run.queue_due, 0.25),
        Chore(silence.report_overdue, 2),
        Chore(retention.expire_values, 10),
        Chore(retention.expire_history, 300),
        Chore(retention.expire_events, 300),
    ],
    metrics=[metrics.collect],
    home={"Monitors": overview.home},
    warm=_warm,
)
