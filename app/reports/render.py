"""A report as a self-contained page, as Markdown, or one plot at a time."""

import re
from typing import Any

import jinja2
from fastapi import Response

from app.infra.problems import ApiError
from app.keys.guard import viewer
from app.keys.store import Scope
from app.reports.document import Form, Link, Plot, ProgressBar, Report, Table
from app.reports.figures import svg, svgs
from app.risk.core import Cell, show

# Nothing may load or run, whatever a user's text holds.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"
_HEADERS = {"Content-Security-Policy": _POLICY}
# What fits across a phone, and the least to which a column is squeezed.
_NARROW_CHARACTERS, _SQUEEZED_CHARACTERS = 46, 14


def documented(*media_types: str) -> dict[str, Any]:
    """Route options that declare a text answer in the OpenAPI document."""
    content = {media_type: {"schema": {"type": "string"}} for media_type in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def _markdown_text(value: Cell) -> str:
    one_line = " ".join(show(value).split())
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", one_line)


def _numeric_columns(table: Table) -> list[bool]:
    return [
        any(not isinstance(row[column], str | Link | Form | None) for row in table.rows)
        for column in range(len(table.header))
    ]


def _is_wide(table: Table) -> bool:
    """Whether a phone shows each row as a card, so that no column is cut or out of sight."""
    total = 0
    for at, name in enumerate(table.header):
        texts = [_text_of(row[at]) for row in table.rows]
        squeezed = min(max(map(len, texts), default=0), _SQUEEZED_CHARACTERS)
        total += 2 + max([squeezed, *map(len, " ".join([name, *texts]).split())])
    return total > _NARROW_CHARACTERS


def _text_of(cell: Cell | Link | Form) -> str:
    if isinstance(cell, Form):
        return cell.button
    return cell.text if isinstance(cell, Link) else show(cell)


def _is_offered(block: object) -> bool:
    access = viewer.get()
    may_write = access is not None and Scope.WRITE in access.scopes
    return may_write or not (isinstance(block, Form) and block.action.startswith("/v1/"))


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("app.reports"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(show=show, svgs=svgs, md=_markdown_text, numeric=_numeric_columns)
_templates.tests.update(
    plot=lambda block: isinstance(block, Plot),
    table=lambda block: isinstance(block, Table),
    link=lambda cell: isinstance(cell, Link),
    form=lambda block: isinstance(block, Form),
    progress=lambda block: isinstance(block, ProgressBar),
    offered=_is_offered,
    wide=_is_wide,
)


def html_page(report: Report, status: int = 200) -> Response:
    page = _templates.get_template("page.html").render(report=report, viewer=viewer.get())
    # Another site must not frame a button, and nothing must outlast signing out.
    policy = _POLICY + "; frame-ancestors 'self'" * ("<form" in page)
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return Response(page, status, headers, "text/html")


def markdown_page(report: Report) -> Response:
    page = _templates.get_template("page.md").render(report=report)
    return Response(page, headers=_HEADERS, media_type="text/markdown")


def plot_image(report: Report, name: str) -> Response:
    plots = {plot.name: plot for plot in report.plots()}
    if name not in plots:
        raise ApiError(404, "not_found", f"There is no such plot; choose from {', '.join(plots)}.")
    return Response(svg(plots[name]), headers=_HEADERS, media_type="image/svg+xml")
