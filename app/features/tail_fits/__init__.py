"""GPD and GEV tails of errors or losses, and questions to a stored fit."""

import numpy as np

from app.features.tail_fits.report import report, summary
from app.features.tail_fits.routes import router
from app.features.tail_fits.run import NAME, check, is_quick, run, warm
from app.features.tail_fits.spec import TailFitSpec
from app.jobs.analysis import Analysis, Feature
from app.risk.tails import TailFit

TAIL_FITS = Analysis(
    name=NAME,
    description="Fit GPD and GEV tails to errors or losses: return levels, expected shortfall, "
    "exceedance probabilities and the worst case, each with its interval.",
    spec=TailFitSpec,
    result=TailFit,
    run=run,
    report=report,
    model=lambda fit, spec: (
        f"Generalised {'Pareto' if fit.gpd else 'extreme-value'} tail, by maximum likelihood"
        if spec["method"] == "mle"
        else "An extreme-value tail whose shape may change with the level"
    ),
    summary=summary,
    check=check,
    is_quick=is_quick,
    examples={
        "A column of errors": {"dataset": "sample:errors", "column": "error", "tolerances": [25.0]},
        "Values inline": {
            "values": np.round(np.random.default_rng(1).lognormal(size=60), 2).tolist(),
            "return_periods": [100, 500],
            "horizon": 100,
        },
        "Per site, in years": {
            "dataset": "sample:errors",
            "actual": "actual",
            "predicted": "predicted",
            "timestamps": "time",
            "group": "site",
            "period_unit": "years",
            "return_periods": [1, 10],
            "horizon": 1,
        },
        "The textbook fit": {
            "dataset": "sample:errors",
            "column": "error",
            "method": "mle",
            "threshold": {"quantile": 0.95},
            "block_size": 100,
        },
    },
)


FEATURE = Feature(tasks=[TAIL_FITS], routers=[router], warm=warm)
