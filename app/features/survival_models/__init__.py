"""Cox regression for the time to a default or a failure."""

from app.features.survival_models.analysis import SURVIVAL_MODELS, warm
from app.features.survival_models.predictions import router
from app.jobs.analysis import Feature

FEATURE = Feature(tasks=[SURVIVAL_MODELS], routers=[router], warm=warm)
