"""Test a scorecard on fresh rows."""

from app.features.validations.analysis import VALIDATIONS
from app.jobs.analysis import Feature

FEATURE = Feature(tasks=[VALIDATIONS])
