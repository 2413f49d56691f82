"""Send the outbox as Standard Webhooks: at least once, under an id that retries keep."""

import asyncio
import random
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from standardwebhooks import Webhook as Signer

from app.infra.database import now
from app.infra.outbound import Outbound, OutboundError
from app.infra.services import Services
from app.resources.project import Project
from app.risk.core import InputError
from app.webhooks.outbox import deliveries, signing_secret

RETRY_AFTER_SECONDS = (1, 3, 10, 30, 120, 600, 1800, 7200, 21_600, 57_600)
KEPT_FOR = timedelta(days=30)
_TIMEOUT_SECONDS = 10
_BATCH = 50


def deliver_due(services: Services) -> None:
    while batch := _claim(services):
        outcomes = asyncio.run(_send_all(services, batch))
        with services.database.write() as connection:
            for event, outcome in zip(batch, outcomes, strict=True):
                connection.execute(deliveries.update().where(deliveries.c.id == event.id), outcome)


def forget_old_deliveries(services: Services) -> None:
    with services.database.write() as connection:
        connection.execute(deliveries.delete().where(deliveries.c.created_at < now() - KEPT_FOR))


def _claim(services: Services) -> list[Any]:
    """Put due events off for a while, so that they come back should this process die."""
    is_due = deliveries.c.next_attempt_at <= now()
    with services.database.read() as connection:
        oldest = sa.select(deliveries.c.id).where(is_due).order_by(deliveries.c.id).limit(_BATCH)
        ids = connection.scalars(oldest).all()
    if not ids:
        return []
    with services.database.write() as connection:
        claimed = connection.execute(
            deliveries.update()
            .where(deliveries.c.id.in_(ids), is_due)
            .values(
                attempts=deliveries.c.attempts + 1,
                next_attempt_at=now() + timedelta(seconds=3 * _TIMEOUT_SECONDS),
            )
            .returning(deliveries)
        )
        return sorted(claimed, key=lambda event: event.id)


async def _send_all(services: Services, batch: list[Any]) -> list[dict[str, Any]]:
    projects = {event.project for event in batch}
    signers = {name: Signer(signing_secret(Project(name, services))) for name in projects}
    async with Outbound(services.settings) as http:
        return await asyncio.gather(*(_send(http, signers[own.project], own) for own in batch))


async def _send(http: Outbound, signer: Signer, event: Any) -> dict[str, Any]:
    moment = now()
    headers = {
        **(event.headers or {}),
        "webhook-id": event.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": signer.sign(event.id, moment, event.payload),
    }
    outcome: dict[str, Any] = dict.fromkeys(("payload", "headers", "next_attempt_at"))
    outcome["status"] = "delivered"
    try:
        await http.request(
            "POST",
            event.url,
            event.payload.encode(),
            headers=headers,
            seconds=_TIMEOUT_SECONDS,
            max_bytes=0,
        )
    except (OutboundError, InputError) as error:
        if event.attempts > len(RETRY_AFTER_SECONDS):
            outcome["status"] = "failed"
        else:
            delay = RETRY_AFTER_SECONDS[event.attempts - 1] * random.uniform(0.75, 1.25)
            outcome = {"next_attempt_at": now() + timedelta(seconds=delay)}
        outcome["last_error"] = str(error)
    return outcome
