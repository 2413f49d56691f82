"""A job as callers see it."""

import dataclasses
import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar

from fastapi import Response
from pydantic import BaseModel
from pydantic_core import to_json

from app.infra.problems import Problem
from app.jobs import ledger
from app.jobs.analysis import Analysis
from app.jobs.tables import Status
from app.reports.document import Report
from app.risk.types import Notice

T = TypeVar("T")


class Progress(BaseModel):
    done: int
    total: int


class Job(BaseModel, Generic[T]):
    id: str
    kind: str
    status: Status
    progress: Progress
    spec: dict[str, Any]
    result: T | None
    error: Problem | None
    warnings: list[Notice]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    links: dict[str, str]


class AnyJob(Job[dict[str, Any]]):
    """A job of any kind."""


def _json(job: ledger.Row) -> str:
    """A `Job`, with the stored JSON spliced in as it is."""
    links = {"self": ledger.path(job)}
    if job.status == Status.SUCCEEDED:
        links["report"] = f"{links['self']}/report"
    elif job.finished_at is None:
        links["cancel"] = f"{links['self']}/cancel"
    head = {name: getattr(job, name) for name in ("id", "kind", "status")}
    head["progress"] = {"done": min(job.done, job.total), "total": job.total}
    tail = {name: getattr(job, name) for name in ("created_at", "started_at", "finished_at")}
    stored = ",".join(
        f'"{name}":{getattr(job, name) or "null"}'
        for name in ("spec", "result", "error", "warnings")
    )
    return (
        f"{to_json(head).decode()[:-1]},{stored},{to_json({**tail, 'links': links}).decode()[1:]}"
    )


def job_response(job: ledger.Row, status: int = 200) -> Response:
    return Response(_json(job), status, {"Location": ledger.path(job)}, "application/json")


def page_response(rows: Sequence[ledger.Row], cursor: str | None) -> Response:
    page = f'{{"data":[{",".join(map(_json, rows))}],"next_cursor":{json.dumps(cursor)}}}'
    return Response(page, media_type="application/json")


def _without_nulls(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value is not None}


def report_of(analysis: Analysis[Any, Any], job: ledger.Row) -> Report:
    """The analysis's own report, with the warnings and what it takes to reproduce it."""
    result = analysis.result.model_validate_json(job.result)
    spec = json.loads(job.spec, object_pairs_hook=_without_nulls)
    # A report gets passed around, and a URL may hold a secret.
    shown = re.sub(r'"url": "(\\.|[^"\\])*"', '"url": "…"', json.dumps(spec, ensure_ascii=False))
    provenance = json.loads(job.provenance)
    versions = ", ".join(f"{name} {number}" for name, number in provenance["versions"].items())
    return dataclasses.replace(
        analysis.report(result),
        subtitle=f"{ledger.path(job)} · finished {job.finished_at:%Y-%m-%d %H:%M} UTC",
        warnings=result.warnings,
        provenance=[
            ("Spec", shown),
            *([("Seed", str(spec["seed"]))] if "seed" in spec else []),
            ("Request SHA-256", provenance["request"]),
            *((f"Dataset {name} SHA-256", hash) for name, hash in provenance["datasets"].items()),
            ("Versions", versions),
        ],
    )
