"""What wraps every request: an id, a log line, metrics, and a problem for any failure."""

import logging
import secrets
import time

from fastapi import Request
from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.infra import logs
from app.infra.problems import ApiError, problem_response

MAX_JSON_BYTES = 128 * 2**20
MAX_UPLOAD_BYTES = 2**30

_TOO_LARGE = ApiError(
    413,
    "body_too_large",
    f"A request may hold {MAX_JSON_BYTES >> 20} MiB and a dataset {MAX_UPLOAD_BYTES >> 20} MiB. "
    "Upload large data to /v1/datasets, as Parquet if need be.",
)
_DURATION = Histogram(
    "tailgauge_request_seconds", "Time to answer a request.", ["method", "route", "status"]
)

log = logging.getLogger(__name__)


class RequestMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 0
        logs.request_id.set(request_id := secrets.token_hex(8))
        # Lines of a header that is a list mean the same as one line with commas.
        if len(wishes := [value for name, value in scope["headers"] if name == b"prefer"]) > 1:
            scope["headers"] = [(b"prefer", b",".join(wishes)), *scope["headers"]]

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        async def send_or_replace(message: Message) -> None:
            # Starlette's body limit answers in plain text.
            if message.get("status") == 413:
                await _TOO_LARGE.response()(scope, receive, send_with_id)
            elif status != 413:
                await send_with_id(message)

        try:
            await self.app(scope, receive, send_or_replace)
        except Exception as error:
            if status:
                raise
            await (await problem_response(Request(scope), error))(scope, receive, send_with_id)
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # The route's template, since a path can hold a user's names.
    route = getattr(scope.get("route"), "path", "other")
    _DURATION.labels(scope["method"], route, status).observe(seconds)
    fields = {"method": scope["method"], "route": route, "status": status}
    log.info("request", extra={"fields": {**fields, "ms": round(seconds * 1000, 2)}})
