"""A job's row, and the states that it goes through."""

import dataclasses
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    AWAITING_INPUT = "awaiting_input"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (Status.QUEUED, Status.RUNNING)


@dataclass(frozen=True)
class JobHeader:
    """What a list shows of a row of `jobs`."""

    id: str
    kind: str
    status: Status
    name: str | None
    tags: dict[str, str]
    summary: str | None
    done: int
    total: int
    warnings: str
    error: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def path(self) -> str:
        return f"/v1/{self.kind}/{self.id}"

    @classmethod
    def columns(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]


@dataclass(frozen=True)
class JobRow(JobHeader):
    project: str
    parent_id: str | None
    part: str | None
    lease_until: datetime | None
    attempt: int
    failures: int
    webhook: str | None
    provenance: str
    spec: str
    result: str | None

    @property
    def root_id(self) -> str:
        """The job's own id, or that of the job that it is a part of."""
        return self.parent_id or self.id


def part_name(steps: range) -> str:
    return f"{steps.start}-{steps.stop}"


def steps_of(part: str) -> range:
    return range(*map(int, part.split("-")))
