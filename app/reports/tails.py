"""The paragraphs and sections that tell of a tail fit, in any report."""

from collections.abc import Iterator

from app.reports import tail_plots as plots
from app.reports.document import Plot, Section, Table
from app.risk.core import Cell, percent, rough, show
from app.risk.tails import GevFit, GpdFit, TailFit


def answer_paragraphs(fit: TailFit, noun: str = "value") -> list[str]:
    """The answer in plain words; `noun` is what one value is called."""
    summary = fit.verdict.summary.replace(" values", f" {noun}s")
    upper = fit.settings.tail == "upper"
    seen = (
        f"The most extreme of the {fit.n:,} {noun}s seen is "
        f"{show(fit.data.maximum if upper else fit.data.minimum)}, and their median is "
        f"{show(fit.data.median)}."
    )
    if fit.n_effective < 0.99 * fit.n:
        seen += f" They are worth about {fit.n_effective:,.0f} independent ones."
    if levels := fit.main.return_levels:
        longest = max(levels, key=lambda entry: entry.period)
        estimate, low, high = map(show, longest.level.ends)
        seen = (
            f"Once in {show(longest.period)} {plots.unit_of(fit, noun)}, expect one "
            f"{'above' if upper else 'below'} {estimate} "
            f"({percent(fit.settings.confidence)} interval {low} to {high}). {seen}"
        )
    return [summary, seen]


def evidence_sections(fit: TailFit, noun: str = "value", prefix: str = "") -> list[Section]:
    """`prefix` keeps the plots' names apart where a report shows several fits."""
    return [
        Section(
            "How bad it can get", [plots.return_levels(fit, noun, prefix), *_answers(fit, noun)]
        ),
        Section(
            "How well the tail fits",
            [*_findings(fit), *_checks(fit, noun, prefix), _parameters(fit)],
        ),
    ]


def advice(fit: TailFit) -> list[str]:
    steps = ["Plan with the worst case or the far end of an interval, never the estimate alone."]
    asked, periods = fit.main.exceedance_probabilities, fit.main.return_levels
    if fit.verdict.risk == "high" and asked and periods:
        steps.append(
            f"The tolerance of {show(asked[0].value)} does not hold. Make the extremes smaller, "
            "or build for a wider tolerance."
        )
    if fit.verdict.tail == "heavy":
        steps.append(
            "The worst seen so far is no limit. Find out what causes the extremes, and limit "
            "the harm that a single one can do."
        )
    if "inconclusive" in (fit.verdict.tail, fit.verdict.risk):
        steps.append("Collect more data, and until then treat the tail as heavy.")
    if fit.settings.method == "mle":
        steps.append(
            'These intervals take the threshold and blocks to be right; method "auto" does not.'
        )
    if not asked:
        steps.append(
            "Give the limit that matters to you in tolerances, to have the risk judged against it."
        )
    steps.append(
        "All this assumes that the future is like the data. A monitor tells you when it is not."
    )
    return steps


def _models(fit: TailFit) -> dict[str, GpdFit | GevFit]:
    return {name: model for name, model in (("GPD", fit.gpd), ("GEV", fit.gev)) if model}


def _answers(fit: TailFit, noun: str) -> Iterator[Table]:
    models, main = _models(fit), fit.main
    columns: dict[str, list[Cell]] = {
        f"Period ({plots.unit_of(fit, noun)})": [entry.period for entry in main.return_levels]
    }
    for name, model in models.items():
        columns[f"Level, {name}"] = [entry.level for entry in model.return_levels]
    if fit.gpd:
        columns["Expected shortfall"] = [
            entry.expected_shortfall for entry in fit.gpd.return_levels
        ]
    if main.return_levels:
        caption = (
            f"Levels, and the mean beyond them, with {percent(fit.settings.confidence)} intervals"
        )
        yield Table(list(columns), list(zip(*columns.values(), strict=True)), caption)
    rows: list[list[Cell]] = [
        [
            asked.value,
            _once_in(asked.probability.estimate * fit.settings.values_per_unit),
            *(model.exceedance_probabilities[index].probability for model in models.values()),
        ]
        for index, asked in enumerate(main.exceedance_probabilities)
    ]
    if rows:
        header = [
            "Tolerance",
            f"Once in ({plots.unit_of(fit, noun)})",
            *(f"Chance, {name}" for name in models),
        ]
        yield Table(header, rows, f"The chance that one {noun} goes beyond a tolerance")


def _once_in(rate: float) -> float | None:
    return rough(1 / rate, 3) if rate > 1e-300 else None


def _findings(fit: TailFit) -> Iterator[str]:
    sentences = []
    if fit.diagnostics and (test := fit.diagnostics.goodness_of_fit):
        finding = "finds no fault with" if test.p_value >= 0.05 else "casts doubt on"
        p_value = "p ≤ 0.001" if test.p_value < 0.0011 else f"p = {test.p_value:.2g}"
        sentences.append(f"The Anderson–Darling test {finding} the GPD ({p_value}).")
    if fit.diagnostics and fit.diagnostics.models_agree is not None:
        sentences.append(
            f"The GPD and the GEV {'agree' if fit.diagnostics.models_agree else 'disagree'}."
        )
    if fit.clustering:
        sentences.append(
            f"Extremes {'come' if fit.clustering.clustered else 'show no sign of coming'} in "
            f"bursts (extremal index {fit.clustering.extremal_index:.2f})."
        )
    if sentences:
        yield " ".join(sentences)


def _checks(fit: TailFit, noun: str, prefix: str) -> Iterator[Plot]:
    yield plots.survival(fit, noun, prefix)
    if fit.gpd and fit.gev:
        yield plots.comparison(fit, noun, prefix)
    if evidence := fit.diagnostics:
        if points := evidence.gpd_plot or evidence.gev_plot:
            model = "GPD" if evidence.gpd_plot else "GEV"
            yield plots.quantile_plot(points, model, prefix)
            yield plots.probability_plot(points, model, prefix)
        if fit.gpd and evidence.thresholds and evidence.thresholds.threshold:
            yield from plots.threshold_plots(evidence.thresholds, fit.gpd.threshold, prefix)


def _parameters(fit: TailFit) -> Table:
    rows: list[list[Cell]] = []
    if gpd := fit.gpd:
        basis = f"{gpd.n_exceedances:,} exceedances"
        rows.append(["GPD", basis, gpd.threshold, gpd.scale, gpd.shape])
    if gev := fit.gev:
        basis = f"{gev.n_blocks:,} blocks of {show(gev.block_size)}"
        rows.append(["GEV", basis, gev.location, gev.scale, gev.shape])
    negated = " of the negated values" if fit.settings.tail == "lower" else ""
    header = ["Model", "Fitted to", "Threshold or location", "Scale", "Shape"]
    return Table(header, rows, f"Parameters{negated}; a shape above 0 is a heavy tail")
