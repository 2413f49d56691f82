"""The next step's VaR and expected shortfall, where risk comes in calm and wild spells."""

from app.features.forecasts.analysis import FORECASTS, warm
from app.jobs.analysis import Feature

FEATURE = Feature(tasks=[FORECASTS], warm=warm)
