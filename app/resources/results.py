"""Results that one feature stores and others build on."""

import numpy as np

from app.jobs import queries
from app.resources.project import Project
from app.risk.assessment import Assessment
from app.risk.core import Floats
from app.risk.tails import TailFit

FIRST_ERRORS_BLOB = "one_error_per_row"


def tail_fit(project: Project, fit_id: str) -> TailFit:
    return queries.result(project, "tail-fits", fit_id, TailFit)


def assessment(project: Project, assessment_id: str) -> Assessment:
    return queries.result(project, "assessments", assessment_id, Assessment)


def one_error_per_row(project: Project, assessment_id: str) -> Floats:
    """Each row's error from the first round that held it out, for the first model.

    The rows are in the dataset's order, or by group or time if the splits were.
    """
    content = queries.kept(project, "assessments", assessment_id, FIRST_ERRORS_BLOB)
    return np.frombuffer(content).copy()
