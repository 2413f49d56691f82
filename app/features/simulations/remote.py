"""Models that are called over HTTP, in our own protocol or in UM-Bridge's."""

import asyncio
import contextlib
import itertools
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from pydantic import AliasPath, BaseModel, Field, NonNegativeInt, ValidationError
from pydantic_core import to_json

from app.features.simulations.outputs import Output
from app.features.simulations.spec import HttpModel, ServedModel, UmbridgeModel
from app.infra.outbound import Outbound, OutboundError
from app.infra.problems import ApiError
from app.infra.settings import Settings
from app.risk.core import Floats, InputError, Progress

Answer = TypeVar("Answer", bound=BaseModel)
Evaluate = Callable[[Floats], Awaitable[Floats]]

_MOST_ANSWER_BYTES = 32 * 2**20
_FIRST_PAUSE, _LAST_PAUSE, _POLL_SECONDS = 0.25, 60, 0.1
_LONGEST_WAIT = 3600
_PASSING_STATUSES = {None, 408, 429, 500, 502, 503, 504}
# UM-Bridge's Python server prints its numbers with repr, which spells these in lower case.
_NOT_FINITE = re.compile(rb"(?<=[\[, ])-?(nan|inf)(?=[\], ])")


class _Outputs(BaseModel):
    outputs: list[Output] = Field(fail_fast=True)


class _Info(BaseModel):
    models: list[str]


class _InputSizes(BaseModel):
    sizes: list[NonNegativeInt] = Field(alias="inputSizes")


class _OutputSizes(BaseModel):
    sizes: list[NonNegativeInt] = Field(alias="outputSizes")


class _Evaluation(BaseModel):
    output: list[list[Output]] = Field(fail_fast=True)


class _Refusal(BaseModel):
    """UM-Bridge's form for an error in the call or in the model's declaration."""

    type: str = Field(validation_alias=AliasPath("error", "type"))
    message: str = Field("", validation_alias=AliasPath("error", "message"))


def _raise_if_refusal(reply: bytes) -> None:
    with contextlib.suppress(ValidationError):
        refusal = _Refusal.model_validate_json(reply)
        said = f"{refusal.type}: {refusal.message}"[:500].rstrip(".!")
        raise _unusable(f"it answered {''.join(filter(str.isprintable, said))}")


def _unusable(reason: str) -> ApiError:
    advice = "The outputs so far are kept: send the request again with continues set to this id."
    return ApiError(502, "model_unavailable", f"The model could not be used: {reason}. {advice}")


class _Server:
    def __init__(self, outbound: Outbound, model: ServedModel) -> None:
        self._outbound, self._model = outbound, model
        self._headers = {"Authorization": f"Bearer {model.token}"} if model.token else {}
        # When one call is told to wait, so do all the others.
        self._quiet_until = 0.0

    async def ask(
        self, path: str, body: Any, answer: type[Answer], on_crash: Answer | None = None
    ) -> Answer:
        """With `on_crash`, a bare 500 is the model's failure at this point, and is not retried."""
        model = self._model
        url = model.url.rstrip("/") + path if path else model.url
        method, content = ("GET", None) if body is None else ("POST", to_json(body))
        for attempt in itertools.count():
            while (pause := self._quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            try:
                reply = await self._outbound.request(
                    method,
                    url,
                    content,
                    headers=self._headers,
                    seconds=model.timeout,
                    max_bytes=_MOST_ANSWER_BYTES,
                )
                break
            except OutboundError as error:
                if isinstance(model, UmbridgeModel) and error.status in (400, 500):
                    _raise_if_refusal(error.body)
                if on_crash and error.status == 500:
                    return on_crash
                if error.retry_after > _LONGEST_WAIT:
                    raise _unusable(f"it asked for a pause of {error.retry_after:,.0f} s") from None
                self._quiet_until = max(self._quiet_until, time.monotonic() + error.retry_after)
                if attempt == model.retries or error.status not in _PASSING_STATUSES:
                    raise _unusable(str(error)) from None
                await asyncio.sleep(min(_FIRST_PAUSE * 2**attempt, _LAST_PAUSE))
        try:
            return answer.model_validate_json(_NOT_FINITE.sub(b"null", reply))
        except ValidationError:
            _raise_if_refusal(reply)
            ((name, field),) = answer.model_fields.items()
            raise _unusable(f"its answer is not JSON with a valid {field.alias or name}") from None


def _http(server: _Server, names: Sequence[str]) -> Evaluate:
    async def evaluate(points: Floats) -> Floats:
        body = {"names": names, "points": points.tolist()}
        outputs = (await server.ask("", body, _Outputs)).outputs
        if len(outputs) != len(points):
            raise _unusable(f"it gave {len(outputs):,} outputs for {len(points):,} points")
        return np.array(outputs, dtype=float)

    return evaluate


async def _umbridge(server: _Server, model: UmbridgeModel, inputs: int) -> Evaluate:
    served = (await server.ask("/Info", None, _Info)).models
    if model.name not in served and (model.name or len(served) != 1):
        raise _mismatch(f"model.name: choose one of the server's models, {str(served)[:500]}.")
    asked = {"name": model.name or served[0], "config": model.config}
    sizes = (await server.ask("/InputSizes", asked, _InputSizes)).sizes
    if sum(sizes) != inputs:
        raise _mismatch(f"inputs: the model takes {sum(sizes)} numbers, but there are {inputs}.")
    count = sum((await server.ask("/OutputSizes", asked, _OutputSizes)).sizes)
    if (count != 1) if model.output is None else (model.output >= count):
        raise _mismatch(f"model.output: say which of the {count} outputs is the loss, from 0.")
    edges = list(itertools.pairwise([0, *itertools.accumulate(sizes)]))
    crashed = _Evaluation(output=[[None] * count])

    async def evaluate(points: Floats) -> Floats:
        body = {**asked, "input": [points[0, start:end].tolist() for start, end in edges]}
        vectors = (await server.ask("/Evaluate", body, _Evaluation, crashed)).output
        outputs = list(itertools.chain(*vectors))
        if len(outputs) != count:
            raise _unusable(f"it gave {len(outputs):,} outputs after declaring {count:,}")
        return np.array([outputs[model.output or 0]], dtype=float)

    return evaluate


def _mismatch(detail: str) -> InputError:
    return InputError("model_mismatch", detail)


async def call_model(
    settings: Settings,
    model: HttpModel | UmbridgeModel,
    names: Sequence[str],
    points: Floats,
    receive: Callable[[slice, Floats], bool],
    progress: Progress,
) -> None:
    """Evaluate `points`, handing outputs to `receive` as they come, until it returns False.

    After a failure no more requests start, but those under way are still received. `progress` is
    called throughout, and ends everything at once by raising.
    """
    size = model.batch_size if isinstance(model, HttpModel) else 1
    waiting = [slice(start, start + size) for start in range(0, len(points), size)][::-1]

    async def work(evaluate: Evaluate) -> None:
        try:
            while waiting:
                rows = waiting.pop()
                if not receive(rows, await evaluate(points[rows])):
                    break
        finally:
            waiting.clear()

    async def call_all() -> None:
        async with Outbound(settings) as outbound:
            server = _Server(outbound, model)
            if isinstance(model, HttpModel):
                evaluate = _http(server, names)
            else:
                evaluate = await _umbridge(server, model, len(names))
            workers = [work(evaluate) for _ in range(model.concurrency)]
            for error in filter(None, await asyncio.gather(*workers, return_exceptions=True)):
                raise error

    calling = asyncio.create_task(call_all())
    while not calling.done():
        progress()
        await asyncio.wait([calling], timeout=_POLL_SECONDS)
    calling.result()
