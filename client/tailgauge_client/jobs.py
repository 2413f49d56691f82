"""A job on the service, from its start to its result."""

import contextlib
import html
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, Literal, Self, TypeVar

from tailgauge_client import models
from tailgauge_client.connection import Connection
from tailgauge_client.errors import JobFailed, TailgaugeError
from tailgauge_client.progress import Bar
from tailgauge_client.records import Record

R = TypeVar("R", bound=Record)

Evaluate = Callable[[dict[str, Any], Callable[[int], None]], Any]
"""From a batch to its outputs. It may tell how many units of the batch are done."""

RESULTS: dict[str, type[Record]] = {
    "tail-fits": models.TailFit,
    "assessments": models.Assessment,
    "bounds": models.Bounds,
    "screenings": models.BoundedDataset,
    "simulations": models.Simulation,
    "rankings": models.Ranking,
    "forecasts": models.Forecast,
    "survival-models": models.SurvivalModel,
    "binnings": models.BinPreview,
    "scorecards": models.Scorecard,
    "scorings": models.ScoredDataset,
    "validations": models.Validation,
}
_LONG_POLL, _WATCHED_POLL = 30, 0.5


class Job(models.JobSummary, Generic[R]):
    spec: dict[str, Any]

    def __init__(self, connection: Connection, fields: dict[str, Any]) -> None:
        self._connection = connection
        self._become(fields)

    def _become(self, fields: dict[str, Any]) -> Self:
        super().__init__(fields)
        found = vars(self).pop("result")
        self._result: Any = found and RESULTS.get(self.kind, Record)(found)
        return self

    @property
    def result(self) -> R:
        """Raises `JobFailed` unless the job has succeeded."""
        self._require_no_failure()
        if self._result is None:
            raise JobFailed("no_result", f"Job {self.id} is {self.status}; call its `wait()`.")
        result: R = self._result
        return result

    def _require_no_failure(self) -> None:
        if self.error:
            raise JobFailed(self.error.code, self.error.detail, self.error.status)
        if self.status == "cancelled":
            raise JobFailed("cancelled", f"Job {self.id} was cancelled.")

    def _send(self, method: str, path: str = "", body: Any = None, wait: float = 0) -> Self:
        answer = self._connection.send(method, self.links["self"] + path, body, wait=wait)
        return self._become(answer.json())

    def refresh(self) -> Self:
        return self._send("GET")

    def wait(self, timeout: float = math.inf) -> Self:
        """Until it has succeeded or awaits input. After a `TimeoutError` it still runs."""
        with Bar(self.kind, shown=self._connection.progress) as bar:
            return self._wait(bar, time.monotonic() + timeout)

    def _wait(self, bar: Bar, deadline: float = math.inf) -> Self:
        poll = _WATCHED_POLL if self._connection.progress else _LONG_POLL
        while self.status in ("queued", "running"):
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"Job {self.id} is still {self.status}.")
            self._send("GET", wait=min(poll, left))
            bar.update(self.progress.done, self.progress.total)
        self._require_no_failure()
        return self

    def serve(self, evaluate: Evaluate) -> Self:
        """Answer the job's batches until it ends. If `evaluate` raises, the job is cancelled."""
        with Bar(self.kind, shown=self._connection.progress) as bar:
            while self._wait(bar).status == "awaiting_input":
                batch = self._connection.send("GET", f"{self.links['self']}/batch").json()
                with self._cancelled_on_error():
                    outputs = evaluate(
                        batch,
                        lambda done: bar.update(self.progress.done + done, self.progress.total),
                    )
                    self._send("PUT", f"/batches/{batch['batch']}", {"outputs": outputs})
        return self

    @contextlib.contextmanager
    def _cancelled_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with contextlib.suppress(TailgaugeError):
                self.cancel()
            raise

    def cancel(self) -> Self:
        return self._send("POST", "/cancel")

    def relabel(self, **labels: str | Mapping[str, str] | None) -> Self:
        """Change its `name` or its `tags`."""
        return self._send("PATCH", body=labels)

    def delete(self) -> None:
        self._connection.send("DELETE", self.links["self"])

    def report(self, format: Literal["html", "markdown"] = "html") -> str:
        path = f"{self.links['self']}/report"
        return self._connection.send("GET", path, query={"format": format}).text

    def __repr__(self) -> str:
        return f"<{self.links['self']}, {self.status}: {self.summary}>"

    def _repr_html_(self) -> str:
        if self.status != "succeeded":
            return f"<p>{html.escape(repr(self))}</p>"
        return framed(self.report())


def framed(page: str) -> str:
    """For a notebook, whose own styles a whole page must not touch."""
    style = "width: 100%; height: 40em; border: 0; resize: vertical"
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="{style}"></iframe>'
