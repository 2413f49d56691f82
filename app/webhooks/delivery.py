"""Send the outbox as Standard Webhooks: at least once, under an id that retries keep."""

import asyncio
import contextlib
import random
import threading
from collections import Counter
from datetime import timedelta
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import sqlalchemy as sa
from standardwebhooks import Webhook as Signer

from app.infra.database import UNAVAILABLE, Timestamp, metadata, now, upsert
from app.infra.idempotency import sha256
from app.infra.outbound import Outbound, OutboundError
from app.infra.services import Services
from app.resources.project import Project, project_column
from app.risk.core import InputError
from app.webhooks import signing
from app.webhooks.outbox import deliveries

RETRY_AFTER_SECONDS = (1, 3, 10, 30, 120, 600, 1800, 7200, 21_600, 57_600)
KEPT_FOR = timedelta(days=30)
# Not for ever, or a receiver that was mended would never hear of an alert again.
GONE_FOR = timedelta(hours=1)
_TIMEOUT_SECONDS = 10
# Events at once to a receiver that has yet to answer, and to one that keeps answering.
_FIRST_BATCH, _LARGEST_BATCH = 4, 32
_RECEIVERS_PER_HOST, _RECEIVERS_PER_PROJECT = 32, 96
_SETTLED = dict.fromkeys(("payload", "headers", "next_attempt_at"))

# What a receiver asked for with a 410 or a Retry-After, which holds for later events too.
pauses = sa.Table(
    "webhook_pauses",
    metadata,
    project_column(primary_key=True),
    sa.Column("url_digest", sa.String, primary_key=True),
    sa.Column("until", Timestamp, nullable=False),
    sa.Column("is_gone", sa.Boolean, nullable=False),
)


class _Receiver(NamedTuple):
    project: str
    url: str

    @property
    def host(self) -> tuple[str, str]:
        return self.project, urlsplit(self.url).netloc

    @property
    def key(self) -> dict[str, str]:
        return {"project": self.project, "url_digest": sha256(self.url.encode())}

    @property
    def pending(self) -> sa.ColumnElement[bool]:
        own = (deliveries.c.project == self.project) & (deliveries.c.url == self.url)
        return own & deliveries.c.next_attempt_at.is_not(None)


class Couriers:
    """A thread for each receiver with events due, so that one that hangs delays only its own."""

    def __init__(self) -> None:
        self._busy: dict[_Receiver, threading.Thread] = {}

    def __call__(self, services: Services) -> None:
        self._busy = {each: thread for each, thread in self._busy.items() if thread.is_alive()}
        load = Counter(key for each in self._busy for key in (each.project, each.host))
        columns, due_at = deliveries.c["project", "url"], deliveries.c.next_attempt_at
        due = sa.select(*columns).where(due_at <= now()).group_by(*columns)
        with services.database.read() as connection:
            rows = connection.execute(due.order_by(sa.func.min(due_at))).all()
        for receiver in map(_Receiver._make, rows):
            if (
                receiver not in self._busy
                and load[receiver.project] < _RECEIVERS_PER_PROJECT
                and load[receiver.host] < _RECEIVERS_PER_HOST
            ):
                load.update((receiver.project, receiver.host))
                thread = threading.Thread(target=_deliver, args=(services, receiver), daemon=True)
                self._busy[receiver] = thread
                thread.start()


def forget_old_deliveries(services: Services) -> None:
    with services.database.write() as connection:
        connection.execute(deliveries.delete().where(deliveries.c.created_at < now() - KEPT_FOR))
        connection.execute(pauses.delete().where(pauses.c.until < now()))


def _deliver(services: Services, receiver: _Receiver) -> None:
    """Until nothing is due or something fails; then other receivers get their turn."""
    size = _FIRST_BATCH
    with contextlib.suppress(*UNAVAILABLE):
        while not _is_paused(services, receiver) and (batch := _claim(services, receiver, size)):
            secrets, _ = signing.in_force(Project(receiver.project, services))
            errors = asyncio.run(_send_all(services, [*map(Signer, secrets)], batch))
            with services.database.write() as connection:
                for event, error in zip(batch, errors, strict=True):
                    own = deliveries.update().where(deliveries.c.id == event.id)
                    connection.execute(own, _outcome(event.attempts, error))
                for error in filter(None, errors):
                    _note_pause(connection, receiver, error)
                _heed_pause(connection, receiver)
            if any(errors):
                return
            size = min(2 * size, _LARGEST_BATCH)


def _claim(services: Services, receiver: _Receiver, size: int) -> list[Any]:
    """Put due events off for a while, so that they come back should this process die."""
    is_due = receiver.pending & (deliveries.c.next_attempt_at <= now())
    with services.database.read() as connection:
        longest_due = sa.select(deliveries.c.id).order_by(deliveries.c.next_attempt_at)
        ids = connection.scalars(longest_due.where(is_due).limit(size)).all()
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


async def _send_all(
    services: Services, signers: list[Signer], batch: list[Any]
) -> list[OutboundError | None]:
    async with Outbound(services.settings) as http:
        return await asyncio.gather(*(_send(http, signers, event) for event in batch))


async def _send(http: Outbound, signers: list[Signer], event: Any) -> OutboundError | None:
    moment = now()
    headers = {
        **(event.headers or {}),
        "webhook-id": event.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": " ".join(one.sign(event.id, moment, event.payload) for one in signers),
    }
    body = event.payload.encode()
    try:
        await http.request(
            "POST", event.url, body, headers=headers, seconds=_TIMEOUT_SECONDS, max_bytes=0
        )
    except OutboundError as error:
        return error
    except InputError as error:
        return OutboundError(error.detail)
    return None


def _outcome(attempts: int, error: OutboundError | None) -> dict[str, Any]:
    if error is None:
        return {**_SETTLED, "status": "delivered"}
    if attempts > len(RETRY_AFTER_SECONDS):
        return {**_SETTLED, "status": "failed", "last_error": str(error)}
    delay = RETRY_AFTER_SECONDS[attempts - 1] * random.uniform(0.75, 1.25)
    return {"next_attempt_at": now() + timedelta(seconds=delay), "last_error": str(error)}


def _note_pause(connection: sa.Connection, receiver: _Receiver, error: OutboundError) -> None:
    is_gone = error.status == HTTPStatus.GONE
    asked = timedelta(seconds=min(error.retry_after, RETRY_AFTER_SECONDS[-1]))
    if is_gone or asked:
        pause = {"until": now() + (GONE_FOR if is_gone else asked), "is_gone": is_gone}
        insert = upsert(connection, pauses).values(receiver.key | pause)
        is_longer = pauses.c.until < insert.excluded.until
        connection.execute(
            insert.on_conflict_do_update(index_elements=receiver.key, set_=pause, where=is_longer)
        )


def _pause(connection: sa.Connection, receiver: _Receiver) -> Any:
    query = pauses.select().filter_by(**receiver.key).where(pauses.c.until > now())
    return connection.execute(query).first()


def _is_paused(services: Services, receiver: _Receiver) -> bool:
    with services.database.read() as connection:
        if _pause(connection, receiver) is None:
            return False
    with services.database.write() as connection:
        _heed_pause(connection, receiver)
    return True


def _heed_pause(connection: sa.Connection, receiver: _Receiver) -> None:
    """Put off or fail all the events that wait for the receiver."""
    if (pause := _pause(connection, receiver)) is None:
        return
    waiting = deliveries.update().where(receiver.pending)
    if pause.is_gone:
        reason = (
            f"the host answered with status 410, and gets nothing until {pause.until:%H:%M} UTC"
        )
        connection.execute(waiting, {**_SETTLED, "status": "failed", "last_error": reason})
    else:
        sooner = waiting.where(deliveries.c.next_attempt_at < pause.until)
        connection.execute(sooner, {"next_attempt_at": pause.until})
