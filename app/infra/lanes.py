"""Where a request's work is done: here if it is light, and otherwise in a side process.

An API process has one budget, a fixed number of places with an allowance each. Work that turns
out to need more has stored nothing yet, and starts again in a side process, where neither its
memory nor its hold on the interpreter's lock affects other requests.
"""

import asyncio
import contextlib
import functools
import io
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import IO, Any, ParamSpec

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from app.infra import allowance
from app.infra.problems import ApiError
from app.infra.side import SideProcesses, Work, replay
from app.infra.turns import Turns

ALLOWANCE_BYTES = 16 * 2**20
MOST_OPEN_REQUESTS = 500
_BRIEF_BYTES = 2**16
_PIECE_BYTES = 2**16
_LONGEST_IN_MEMORY = 4 * _PIECE_BYTES

P = ParamSpec("P")


def brief(endpoint: Callable[P, Response]) -> Callable[P, Awaitable[Response]]:
    """For a route that stores nothing and whose `need` tells its time, such as scoring.

    A few rows are answered on the event loop, since threads would spend longer passing the
    interpreter's lock around. With more, or at any use of the database, it starts again in one.
    """

    @functools.wraps(endpoint)
    async def answer(*arguments: P.args, **named: P.kwargs) -> Response:
        # Holding its turn for one round of the loop lets other projects' requests in between.
        await asyncio.sleep(0)
        with allowance.of(_BRIEF_BYTES, may_wait=False):
            return endpoint(*arguments, **named)
        return await run_in_threadpool(endpoint, *arguments, **named)

    return answer


class Later(Response):
    """Stands for an answer that waits or streams, which `then` gives once the turn is over.

    It may come from a side process, so `then` is a partial of a module's function.
    """

    def __init__(self, then: Callable[["Lanes"], Awaitable[Response]]) -> None:
        super().__init__()
        self.then = then


class Lanes:
    def __init__(self, app: FastAPI, side: SideProcesses) -> None:
        self.app, self._side = app, side
        # Threads share one lock, so more of them would only slow other projects down.
        self._requests = Turns(12, per_project=4)
        # A push may wait for its monitor's lock, and must not keep other requests out.
        self._pushes = Turns(20, per_project=12)
        self._open: Counter[str] = Counter()

    def count_in(self, request: Request, project: str) -> None:
        """Until its answer has been sent, since waiting and streaming take some memory too."""
        if self._open[project] >= MOST_OPEN_REQUESTS:
            detail = f"A project may have {MOST_OPEN_REQUESTS} requests open at once."
            raise ApiError(429, "too_many_open_requests", detail, {"Retry-After": "1"})
        self._open[project] += 1
        request.scope["fastapi_inner_astack"].callback(self._open.subtract, [project])

    async def answer(
        self,
        request: Request,
        project: str,
        handle: Callable[[bytes], Awaitable[Response]],
        *,
        is_push: bool,
    ) -> Response:
        """`handle` gets the body. Until its turn comes, a long one is kept on disk."""
        response = None
        with tempfile.SpooledTemporaryFile(_PIECE_BYTES) as body:
            async for piece in request.stream():
                body.write(piece)
            if (size := body.tell() * allowance.PER_BODY_BYTE) < ALLOWANCE_BYTES:
                async with (self._pushes if is_push else self._requests).taken(project):
                    with allowance.of(ALLOWANCE_BYTES - size):
                        body.seek(0)
                        response = await _on_disk_if_long(await handle(body.read()))
            if response is None:
                response = await self._aside(project, replay(request.scope), body)
        return await response.then(self) if isinstance(response, Later) else response

    async def call(self, project: str, work: Callable[[], Response]) -> Response:
        """The same for a step of a `Later`; `work` too is a partial of a module's function."""
        async with self._requests.taken(project):
            with allowance.of(ALLOWANCE_BYTES):
                return await _on_disk_if_long(await run_in_threadpool(work))
        with tempfile.TemporaryFile() as no_body:
            return await self._aside(project, functools.partial(_called, work), no_body)

    async def _aside(self, project: str, work: Work, body: IO[bytes]) -> Response:
        with contextlib.ExitStack() as files:
            content = files.enter_context(tempfile.TemporaryFile())
            response = await self._side.run(project, work, body, content)
            if response.body or not content.seek(0, io.SEEK_END):
                return response
            files.pop_all()
        return _streamed(response, content)


async def pieces_of(response: Response) -> AsyncIterator[Any]:
    """The body of what `Lanes.call` gave."""
    if isinstance(response, StreamingResponse):
        async for piece in response.body_iterator:
            yield piece
    else:
        for start in range(0, len(response.body), _PIECE_BYTES):
            yield response.body[start : start + _PIECE_BYTES]


async def _called(work: Callable[[], Response], _app: FastAPI, _body: bytes) -> Response:
    return work()


async def _on_disk_if_long(response: Response) -> Response:
    """Its caller may take any time to read it. With the disk full, it has to stay in memory."""
    if len(getattr(response, "body", b"")) > _LONGEST_IN_MEMORY:
        with contextlib.suppress(OSError), contextlib.ExitStack() as files:
            content = files.enter_context(tempfile.TemporaryFile())
            await run_in_threadpool(content.write, response.body)
            content.flush()
            files.pop_all()
            return _streamed(response, content)
    return response


def _streamed(response: Response, content: IO[bytes]) -> Response:
    content.seek(0)
    return StreamingResponse(_pieces(content), response.status_code, response.headers)


async def _pieces(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        while piece := await run_in_threadpool(file.read, _LONGEST_IN_MEMORY):
            yield piece
