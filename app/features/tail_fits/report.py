"""A tail fit for people to read. Other reports reuse its paragraphs and sections."""

from app.reports.document import Report, Section
from app.risk.tails.results import TailFit


def answer_paragraphs(fit: TailFit, noun: str = "value") -> list[str]:
    """The answer in plain words; `noun` is what one value is called."""
    return [fit.verdict.summary]


def evidence_sections(fit: TailFit, noun: str = "value", prefix: str = "") -> list[Section]:
    """`prefix` keeps the plots' names apart where a report shows several fits."""
    return []


def advice(fit: TailFit) -> list[str]:
    return []


def report(fit: TailFit) -> Report:
    return Report("Tail fit", answer_paragraphs(fit), evidence_sections(fit), advice(fit))
