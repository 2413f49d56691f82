"""Decide whether a request may go on, before its body is read."""

import base64
import binascii
import ipaddress
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from app.infra.database import Database
from app.infra.problems import ApiError
from app.keys import store
from app.keys.store import Scope

HOW_TO_MAKE_A_KEY = "Create one with `tailgauge keys create`."
_SET_BY_PROXIES = ("forwarded", "x-forwarded-", "x-real-ip", "via")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class RateLimit:
    """A token bucket per key, holding one second's worth of requests."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, key: str) -> None:
        moment, capacity = time.monotonic(), max(self._rate, 1)
        tokens, since = self._buckets.get(key, (capacity, moment))
        tokens = min(capacity, tokens + (moment - since) * self._rate)
        if tokens < 1:
            detail = f"A key may make {self._rate:g} requests a second. Slow down or batch."
            raise ApiError(429, "rate_limited", detail, {"Retry-After": "1"})
        self._buckets[key] = (tokens - 1, moment)


class KnownKeys:
    """Remembers valid keys for a moment, so that a busy one seldom costs a query."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[str, tuple[float, store.Access]] = {}

    async def access(self, key: str) -> store.Access:
        moment = time.monotonic()
        if (known := self._known.get(key)) and moment - known[0] < store.REMEMBERED_SECONDS:
            return known[1]
        # A read of SQLite never waits, and is quicker than the hop to a thread.
        if self._database.is_sqlite:
            access = store.look_up(self._database, key)
        else:
            access = await run_in_threadpool(store.look_up, self._database, key)
        if access.keys_exist and access.scopes:
            self._known[key] = (moment, access)
        return access


async def admit(request: Request, scopes: Sequence[Scope]) -> str:
    """Let in a key with any of the scopes, and return its project."""
    key = _presented_key(request)
    access: store.Access = await request.app.state.keys.access(key)
    if not access.keys_exist:
        _require_local(request)
    elif not access.scopes:
        # A browser answers the Basic challenge with a prompt, which keeps keys out of URLs.
        browser = "text/html" in request.headers.get("accept", "")
        raise ApiError(
            401,
            "unauthorized",
            "Send a valid API key as `Authorization: Bearer <key>`, or in a browser as the "
            f"password. {HOW_TO_MAKE_A_KEY}",
            {"WWW-Authenticate": 'Basic realm="Tailgauge"' if browser else "Bearer"},
        )
    elif not any(scope in access.scopes for scope in scopes):
        raise ApiError(403, "insufficient_scope", f"This needs a key with the {scopes[0]} scope.")
    request.state.access = access
    request.app.state.rate_limit.spend(key if access.keys_exist else "")
    return access.project


def _presented_key(request: Request) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    # Browsers attach Basic credentials to requests from any site, so these may only read.
    if scheme.lower() == "basic" and request.method in ("GET", "HEAD"):
        try:
            user, _, password = base64.b64decode(credentials).decode().partition(":")
        except (binascii.Error, ValueError):
            return ""
        return password or user
    return ""


def _require_local(request: Request) -> None:
    """Without keys, shut out other machines, proxies, DNS rebinding and other sites' pages."""
    host = request.headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    own_origin = f"{request.scope['scheme']}://{host}"
    if not (
        is_loopback(name)
        and is_loopback(request.client.host if request.client else "")
        and request.headers.get("origin", own_origin) == own_origin
        and not any(name.startswith(_SET_BY_PROXIES) for name in request.headers)
    ):
        raise ApiError(
            403,
            "local_only",
            "With no API key, only requests from this machine to a loopback host name, with no "
            f"foreign Origin and through no proxy, are served. {HOW_TO_MAKE_A_KEY}",
        )
