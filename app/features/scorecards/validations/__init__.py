"""Test a scorecard on fresh rows."""

from app.features.scorecards.validations.report import report, summary
from app.features.scorecards.validations.run import inputs_of, is_quick, run
from app.features.scorecards.validations.spec import SAMPLE_CARD, ValidationSpec
from app.jobs.analysis import Analysis
from app.risk.credit import Validation

VALIDATIONS = Analysis(
    name="validations",
    description="Test a scorecard on fresh rows: stability always and, where outcomes are known, "
    "discrimination, calibration, a cut-off by cost and recalibration.",
    spec=ValidationSpec,
    result=Validation,
    run=run,
    report=report,
    summary=summary,
    check=inputs_of,
    is_quick=is_quick,
    examples={
        "Simulated loans from a downturn": {
            "scorecard": SAMPLE_CARD,
            "dataset": "sample:loans_later",
            "costs": {"bad_accepted": 5, "good_refused": 1},
        }
    },
)
