"""The report of a tail fit."""

from collections.abc import Iterator

from app.reports import tail_plots as plots
from app.reports.document import Block, Report, Section, Table
from app.reports.tails import advice, answer_paragraphs, evidence_sections
from app.risk.core import Cell
from app.risk.tails import TailFit


def report(fit: TailFit) -> Report:
    groups = [Section("Groups", [*_groups(fit)])] if fit.groups else []
    levels, *rest = evidence_sections(fit)
    return Report("Tail fit", answer_paragraphs(fit), [levels, *groups, *rest], advice(fit))


def _groups(fit: TailFit) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    levels, title = {}, "Level"
    for group in fit.groups or ():
        if group.fit is None:
            reason = group.error.message if group.error else None
            rows.append([group.name, None, None, None, None, reason, None])
            continue
        model = group.fit.main
        longest = max(model.return_levels, key=lambda entry: entry.period, default=None)
        if longest:
            levels[group.name] = longest.level.ends
            title = f"Level once in {plots.span_of(fit, longest.period, 'value')}"
        level = longest.level if longest else None
        rows.append(
            [
                group.name,
                group.fit.n,
                level,
                model.worst_case.bound,
                model.shape,
                group.fit.verdict.tail,
                group.fit.verdict.risk,
            ]
        )
    if levels:
        yield plots.group_levels(levels, title, fit.settings.sign)
    yield Table(["Group", "Values", title, "Worst case", "Shape", "Tail", "Risk"], rows)


def summary(fit: TailFit) -> str:
    return fit.verdict.summary.partition(". ")[0] + "."
