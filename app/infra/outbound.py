"""All outbound HTTP: allowed hosts only, no redirects, bounded in time and size."""

import asyncio
import contextlib
import functools
import ssl
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Self

import httpx

from app.infra.settings import Settings
from app.risk.core import InputError

_DEFAULT_PORTS = {"http": 80, "https": 443}


class OutboundError(Exception):
    """A call failed; the text is fit to show to the caller."""

    def __init__(
        self, reason: str, status: int | None = None, retry_after: float = 0, body: bytes = b""
    ) -> None:
        super().__init__(reason)
        self.status = status
        self.retry_after = retry_after
        """The seconds for which the host asked to be left alone."""
        self.body = body


def _seconds_asked(retry_after: str) -> float:
    """RFC 9110 allows a number of seconds or a date."""
    with contextlib.suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            return float(retry_after)
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return 0


def check_url(settings: Settings, url: str) -> None:
    """Refuse a URL unless the operator has allowed its host, or its host and port."""
    try:
        parsed = httpx.URL(url)
        host = f"[{parsed.host}]" if ":" in parsed.host else parsed.host
    except (httpx.InvalidURL, UnicodeError):
        raise InputError("invalid_url", "url: this is not a valid URL.") from None
    port = parsed.port or _DEFAULT_PORTS.get(parsed.scheme, 0)
    if parsed.scheme not in _DEFAULT_PORTS or not host or parsed.userinfo or not 0 < port < 2**16:
        raise InputError("invalid_url", "url: give an http or https URL with no password in it.")
    address = f"{host}:{port}"
    if not {host, address} & set(settings.allowed_hosts):
        raise InputError(
            "host_not_allowed",
            f"url: the operator has not allowed calls to {address}; "
            "add it to TAILGAUGE_ALLOWED_HOSTS.",
        )


@functools.cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Outbound:
    """A pool of guarded connections. It is async because only then is a deadline total."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client = httpx.AsyncClient(
            verify=_tls(), trust_env=False, timeout=None, headers={"Accept-Encoding": "identity"}
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self._client.aclose()

    async def request(
        self,
        method: str,
        url: str,
        content: bytes | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        seconds: float,
        max_bytes: int,
    ) -> bytes:
        """Send JSON `content`, and return the body of a 2xx answer, unless `max_bytes` is 0."""
        check_url(self._settings, url)
        headers = {"Content-Type": "application/json", **(headers or {})}
        try:
            async with (
                asyncio.timeout(seconds),
                self._client.stream(method, url, content=content, headers=headers) as response,
            ):
                body = await _read(response, max_bytes) if max_bytes else b""
        except TimeoutError:
            raise OutboundError(f"there was no full answer within {seconds:g} s") from None
        except httpx.HTTPError as error:
            raise OutboundError(f"the connection failed ({type(error).__name__})") from None
        if not response.is_success:
            status, pause = response.status_code, response.headers.get("retry-after", "")
            reason = f"the host answered with status {status}"
            raise OutboundError(reason, status, _seconds_asked(pause), body)
        return body


async def _read(response: httpx.Response, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > max_bytes:
            raise OutboundError(f"the answer is longer than {max_bytes} bytes")
    return bytes(body)
