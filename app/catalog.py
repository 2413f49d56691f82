"""Everything that the service can do."""

from app.features import (
    assessments,
    bounds,
    forecasts,
    monitors,
    rankings,
    scorecards,
    simulations,
    survival_models,
    tail_fits,
)
from app.jobs.analysis import Analysis

FEATURES = (
    tail_fits.FEATURE,
    assessments.FEATURE,
    bounds.FEATURE,
    monitors.FEATURE,
    simulations.FEATURE,
    rankings.FEATURE,
    forecasts.FEATURE,
    survival_models.FEATURE,
    scorecards.FEATURE,
)

TASKS = {task.name: task for feature in FEATURES for task in feature.tasks}
ANALYSES = {name: task for name, task in TASKS.items() if isinstance(task, Analysis)}
