"""What a receiver needs: the signing secret, and the fate of each event."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from app.infra.idempotency import Idempotent
from app.infra.masking import masked
from app.infra.paging import Page, PagingDep
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.resources.project import ProjectDep
from app.risk.core import Number, Spec
from app.webhooks import signing
from app.webhooks.outbox import deliveries
from app.webhooks.signing import SigningSecret

router = guarded_router("/v1/webhooks", "webhooks")


class Rotation(Spec):
    model_config = ConfigDict(json_schema_extra={"examples": [{"overlap_seconds": 3600}]})

    overlap_seconds: Number = Field(
        86_400, ge=0, le=30 * 86_400, description="For how long the old secret signs too."
    )


class Delivery(BaseModel):
    id: str
    url: Annotated[str, PlainSerializer(masked)]
    type: str
    source: str
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_error: str | None
    next_attempt_at: datetime | None
    created_at: datetime


@router.get("/secret", openapi_extra=needs(Scope.WRITE))
def get_webhook_secret(project: ProjectDep) -> SigningSecret:
    """The secret with which a Standard Webhooks library verifies this project's events."""
    return signing.current(project)


@router.post("/secret/rotate", status_code=201)
def rotate_webhook_secret(
    project: ProjectDep,
    idempotent: Idempotent,
    rotation: Rotation = Rotation(),  # noqa: B008 (it is frozen)
) -> SigningSecret:
    """Make a new secret. Events carry both signatures until the overlap ends."""
    with project.database.write() as connection:
        if idempotent.claim(connection, "rotated") is None:
            signing.rotate(connection, project, timedelta(seconds=rotation.overlap_seconds))
    return signing.current(project)


@router.get("/deliveries")
def list_webhook_deliveries(project: ProjectDep, paging: PagingDep) -> Page[Delivery]:
    with project.database.read() as connection:
        rows, cursor = paging.fetch(connection, project.owned(deliveries), deliveries.c.id)
    return Page(data=[Delivery(**row._mapping) for row in rows], next_cursor=cursor)
