"""Cox regression for the time to a default or a failure."""

from app.features.survival_models.report import report, summary
from app.features.survival_models.routes import router
from app.features.survival_models.run import NAME, check, is_quick, run, warm
from app.features.survival_models.spec import SurvivalSpec
from app.jobs.analysis import Analysis, Feature
from app.risk.survival import SurvivalModel

SURVIVAL_MODELS = Analysis(
    name=NAME,
    description="Estimate how features hasten or delay an event, such as a default or a failure.",
    spec=SurvivalSpec,
    result=SurvivalModel,
    run=run,
    report=report,
    model=lambda _result, _spec: "Cox regression",
    summary=summary,
    check=check,
    is_quick=is_quick,
    examples={
        "Time to a pump's failure": {
            "dataset": "sample:lifetimes",
            "duration": "months",
            "event": "failed",
            "features": ["load", "temperature", "maker", "serviced"],
        }
    },
)


FEATURE = Feature(tasks=[SURVIVAL_MODELS], routers=[router], warm=warm)
