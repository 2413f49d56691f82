"""Credit scorecards: fit one, score applicants with it, export it and validate it."""

from app.features.scorecards.binnings import BINNINGS
from app.features.scorecards.report import report, summary
from app.features.scorecards.routes import router
from app.features.scorecards.run import EXAMPLE, NAME, check, is_quick, run
from app.features.scorecards.scorings import SCORINGS
from app.features.scorecards.spec import ScorecardSpec
from app.features.scorecards.validations import VALIDATIONS
from app.jobs.analysis import Analysis, Feature
from app.risk.credit import Scorecard, compile_kernels

_SUBSCALES = {
    "means": ["income", "assets", "home", "age"],
    "conduct": ["utilisation", "late_payments"],
    "loan": ["amount", "purpose"],
}
_MODELS = {
    "additive": "Additive points on binned features",
    "woe": "Logistic regression on weights of evidence",
    "nnlr": "Logistic regression with one slope for each number",
    "boosting": "Boosted points on binned features",
}


SCORECARDS = Analysis(
    name=NAME,
    description="Fit a credit scorecard: a short table of points that gives each applicant's "
    "probability of default, and says why in percentage points.",
    spec=ScorecardSpec,
    result=Scorecard,
    run=run,
    report=report,
    model=lambda result, _spec: _MODELS[result.card.model],
    summary=summary,
    check=check,
    is_quick=is_quick,
    examples={
        "Simulated loans": EXAMPLE,
        "The classic WOE card": {**EXAMPLE, "model": "woe"},
        "Whole points, fixed groups and a protected column": {
            **EXAMPLE,
            "rounding": 1,
            "groups": {"home": [["own", "mortgage"], ["rent", "family"]]},
            "protected": ["age"],
        },
        "Subscales": {**EXAMPLE, "subscales": _SUBSCALES},
    },
)


FEATURE = Feature(
    tasks=[BINNINGS, SCORECARDS, SCORINGS, VALIDATIONS], routers=[router], warm=compile_kernels
)
