"""Which model, site or month is riskiest, and how sure that is."""

from app.features.rankings.report import report, summary
from app.features.rankings.routes import router
from app.features.rankings.run import NAME, count_or_refuse, is_quick, run, warm
from app.features.rankings.spec import RankingSpec
from app.jobs.analysis import Analysis, Feature
from app.risk.ranking import Ranking

RANKINGS = Analysis(
    name=NAME,
    description="Rank models, sites or months by extreme risk, and find how sure the order is.",
    spec=RankingSpec,
    result=Ranking,
    run=run,
    report=report,
    model=lambda _result, spec: (
        "The values as they are" if spec["form"] == "empirical" else "Generalised Pareto tails"
    ),
    summary=summary,
    check=count_or_refuse,
    is_quick=is_quick,
    examples={
        "Sites": {"dataset": "sample:errors", "column": "error", "group": "site"},
        "Months": {
            "dataset": "sample:returns",
            "column": "loss",
            "group": "date",
            "by": "month",
            "bootstrap": 2000,
        },
        "Known parameters": {
            "alternatives": [
                {"name": "North", "shape": -0.15, "scale": 11.3},
                {"name": "South", "shape": 0.05, "scale": 8.7},
                {"name": "West", "shape": 0.18, "scale": 3.3},
            ]
        },
    },
)


FEATURE = Feature(tasks=[RANKINGS], routers=[router], warm=warm)
