"""Assessments: the tail of a model's held-out errors, and where they come from."""

import numpy as np

from app.features.assessments import run
from app.features.assessments.report import report
from app.features.assessments.spec import AssessmentSpec
from app.infra.database import Database
from app.jobs import blobs, queries
from app.jobs.analysis import Analysis, Feature
from app.risk.assessment.results import Assessment
from app.risk.types import Floats

_DIABETES = {"dataset": "sample:diabetes", "target": "target"}

ASSESSMENTS = Analysis(
    name=run.NAME,
    description="Cross-validate a model on a dataset, and find how large its errors can get, "
    "how sure that is, and on which rows it breaks.",
    spec=AssessmentSpec,
    result=Assessment,
    check=run.check,
    run=run.run,
    run_part=run.run_part,
    report=report,
    examples={
        "A ridge regression": {**_DIABETES, "model": {"type": "ridge"}, "tolerances": [150]},
        "A random forest": {
            **_DIABETES,
            "model": {"type": "random_forest", "params": {"n_estimators": 20, "max_depth": 5}},
        },
        "Two models on the same splits": {
            **_DIABETES,
            "models": [{"type": "linear"}, {"type": "knn", "params": {"n_neighbors": 15}}],
        },
    },
)
FEATURE = Feature(tasks=[ASSESSMENTS])


def one_error_per_row(database: Database, assessment_id: str) -> Floats:
    """Each row's error from the first round that held it out, for the first model.

    The rows are in the dataset's order, or by group or time if the splits were.
    """
    queries.succeeded(database, ASSESSMENTS.name, assessment_id)
    with database.read() as connection:
        return np.frombuffer(
            blobs.load(connection, assessment_id, run.FIRST_ERRORS_BLOB) or b""
        ).copy()
