"""Credit scorecards: fit one, score applicants with it, and export it."""

from app.features.scorecards.analysis import SCORECARDS, warm
from app.features.scorecards.routes import router
from app.jobs.analysis import Feature

FEATURE = Feature(tasks=[SCORECARDS], routers=[router], warm=warm)
