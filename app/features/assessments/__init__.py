"""Assessments: the tail of a model's held-out errors, and where they come from."""

from app.features.assessments import run
from app.features.assessments.report import report, summary
from app.features.assessments.spec import AssessmentSpec
from app.jobs.analysis import Analysis, Feature
from app.risk.assessment import Assessment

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
    summary=summary,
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
