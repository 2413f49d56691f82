"""The home page."""

from collections.abc import Sequence

from app.infra.paging import Paging
from app.jobs import queries, views
from app.jobs.rows import Status
from app.reports.document import Link, Report, Section, Table
from app.resources.labels import Search
from app.resources.project import Project

_RECENT_ANALYSES = 20
_START = Table(
    ["Where", "What for"],
    [
        [Link("API documentation", "/docs"), "Try every analysis on built-in data."],
        [Link("OpenAPI document", "/openapi.json"), "Generate a client."],
    ],
)


def report(project: Project, sections: Sequence[Section]) -> Report:
    rows = [
        (
            job.name or job.kind,
            views.summary_of(job),
            f"{job.created_at:%Y-%m-%d %H:%M:%S}",
            Link("Report", f"{job.path}/report") if job.status == Status.SUCCEEDED else "",
            Link("JSON", job.path),
        )
        for job in queries.search_jobs(Search(project, Paging(_RECENT_ANALYSES), [], []))[0]
    ]
    recent = (
        Table(["Analysis", "Summary", "Submitted (UTC)", "", ""], rows) if rows else "None yet."
    )
    return Report(
        "How bad can it get, and how sure are we?",
        ["Fit the tail of errors and losses, stress-test models, and watch them in production."],
        [Section("Start", [_START]), Section("Recent analyses", [recent]), *sections],
    )
