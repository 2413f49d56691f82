"""Results that one feature stores and others build on."""

import json

import numpy as np

from app.jobs import queries
from app.resources.project import Project
from app.risk.assessment import Assessment
from app.risk.core import Floats, InputError, named
from app.risk.tails import TailFit

FIRST_ERRORS_BLOB = "one_error_per_row"


def tail_fit(project: Project, fit_id: str, group: str | None = None) -> TailFit:
    """Of all the values, or of one group's."""
    fit = queries.result(project, "tail-fits", fit_id, TailFit)
    if group is None:
        return fit
    fitted = {own.name: own.fit for own in fit.groups or () if own.fit}
    if group not in fitted:
        names = named(fitted, 30) or "none"
        raise InputError("unknown_group", f"group: {group!r} has no fit; those that have: {names}.")
    return fitted[group]


def is_declustered(project: Project, fit_id: str) -> bool:
    """Whether the fit is of the peaks of bursts only."""
    spec = json.loads(queries.succeeded(project, "tail-fits", fit_id).spec)
    return bool(spec["clustering"] == "decluster" and spec["model"] != "gev")


def assessment(project: Project, assessment_id: str) -> Assessment:
    return queries.result(project, "assessments", assessment_id, Assessment)


def one_error_per_row(project: Project, assessment_id: str) -> Floats:
    """Each row's error from the first round that held it out, for the first model.

    The rows are in the dataset's order, or by group or time if the splits were.
    """
    content = queries.kept(project, "assessments", assessment_id, FIRST_ERRORS_BLOB)
    return np.frombuffer(content).copy()
