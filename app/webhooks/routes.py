"""What a receiver needs: the signing secret, and the fate of each event."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from app.infra.paging import Page, PagingDep
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.resources.project import ProjectDep
from app.webhooks.outbox import deliveries, signing_secret

router = guarded_router("/v1/webhooks", "webhooks")


class SigningSecret(BaseModel):
    secret: str


class Delivery(BaseModel):
    id: str
    url: str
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
    return SigningSecret(secret=signing_secret(project))


@router.get("/deliveries")
def list_webhook_deliveries(project: ProjectDep, paging: PagingDep) -> Page[Delivery]:
    with project.database.read() as connection:
        rows, cursor = paging.fetch(connection, project.owned(deliveries), deliveries.c.id)
    return Page(data=[Delivery(**row._mapping) for row in rows], next_cursor=cursor)
