"""Which model, site or month is riskiest, and how sure that is."""

from app.features.rankings.analysis import RANKINGS, warm
from app.features.rankings.aras import router
from app.jobs.analysis import Feature

FEATURE = Feature(tasks=[RANKINGS], routers=[router], warm=warm)
