"""Fit the tail of a sample."""

import numpy as np

from app.risk.core import Floats, InputError, Ints, Notice, Times
from app.risk.tails import cautions
from app.risk.tails.diagnostics import diagnose
from app.risk.tails.fitting import Fitting
from app.risk.tails.options import TailOptions
from app.risk.tails.results import DataSummary, TailFit, TailSketch
from app.risk.tails.series import prepare
from app.risk.tails.verdict import judge

__all__ = ["TailFit", "TailOptions", "fit_tail"]


@np.errstate(all="ignore")
def fit_tail(
    values: Floats,
    options: TailOptions,
    *,
    row_ids: Ints | None = None,
    timestamps: Times | None = None,
    ordered: bool = True,
    diagnostics: bool = True,
) -> TailFit:
    """Fit `values`, in which NaN is missing.

    Values with the same row id are repeated measurements, and count as one together. With
    `ordered=False` their order means nothing, so no clustering is looked for.
    """
    series = prepare(values, options, row_ids, timestamps, ordered)
    fitting = Fitting(series, options)
    gpd = gev = None
    # A model that was not asked for by name or by its own option may drop out, with a warning.
    if options.model != "gev":
        try:
            gpd = fitting.gpd()
        except InputError as error:
            if (
                options.model == "gpd"
                or options.threshold != "auto"
                or options.block_size == "auto"
            ):
                raise
            fitting.notices.append(Notice(code="no_gpd", message=error.detail))
    if options.model != "gpd":
        try:
            gev = fitting.gev()
        except InputError as error:
            if gpd is None or options.block_size != "auto":
                raise
            fitting.notices.append(Notice(code="no_gev", message=error.detail))

    sign = fitting.settings.sign
    beyond = np.array([1.0, 0.5, 0.05, 0.0])
    summary = sign * fitting.sample.quantiles(beyond if sign > 0 else 1 - beyond)
    evidence = diagnose(fitting, gpd, gev) if diagnostics else None
    return TailFit(
        n=len(series.values),
        n_missing=series.n_missing,
        n_effective=fitting.body.size,
        verdict=judge(gpd.result if gpd else None, gev.result if gev else None, options),
        gpd=gpd and gpd.result,
        gev=gev and gev.result,
        data=DataSummary(**dict(zip(DataSummary.model_fields, summary, strict=True))),
        clustering=fitting.clustering
        and fitting.clustering.model_copy(
            update={"threshold": sign * fitting.clustering.threshold}
        ),
        diagnostics=evidence,
        settings=fitting.settings,
        sketch=TailSketch(
            tail_probabilities=fitting.body.probabilities.tolist(),
            quantiles=fitting.body.quantiles.tolist(),
            resolution=fitting.resolution,
            gpd=gpd and gpd.tail.model.sketch,
            gev=gev and gev.tail.model.sketch,
        ),
        warnings=[*series.notices, *fitting.notices, *cautions.about(fitting, gpd, gev, evidence)],
    )
