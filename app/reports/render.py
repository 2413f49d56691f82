"""A report as a self-contained page, as Markdown, or one plot at a time."""

import re
from typing import Any

import jinja2
from fastapi import Response

from app.infra.problems import ApiError
from app.reports.document import Link, Plot, Report, Table
from app.reports.figures import svg
from app.risk.core import Cell, show

# Nothing may load or run, whatever a user's text holds.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
}


def documented(*media_types: str) -> dict[str, Any]:
    """Route options that declare a text answer in the OpenAPI document."""
    content = {media_type: {"schema": {"type": "string"}} for media_type in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def _markdown_text(value: Cell) -> str:
    one_line = " ".join(show(value).split())
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", one_line)


def _numeric_columns(table: Table) -> list[bool]:
    return [
        any(not isinstance(row[column], str | Link | None) for row in table.rows)
        for column in range(len(table.header))
    ]


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("app.reports"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(show=show, svg=svg, md=_markdown_text, numeric=_numeric_columns)
_templates.tests.update(
    plot=lambda block: isinstance(block, Plot),
    table=lambda block: isinstance(block, Table),
    link=lambda cell: isinstance(cell, Link),
)


def html_page(report: Report) -> Response:
    page = _templates.get_template("page.html").render(report=report)
    return Response(page, headers=_HEADERS, media_type="text/html")


def markdown_page(report: Report) -> Response:
    page = _templates.get_template("page.md").render(report=report)
    return Response(page, headers=_HEADERS, media_type="text/markdown")


def plot_image(report: Report, name: str) -> Response:
    plots = {plot.name: plot for plot in report.plots()}
    if name not in plots:
        raise ApiError(404, "not_found", f"There is no such plot; choose from {', '.join(plots)}.")
    return Response(svg(plots[name]), headers=_HEADERS, media_type="image/svg+xml")
