"""A monitor on the service."""

import warnings
from collections.abc import Iterator
from typing import Any, Self
from urllib.parse import quote

from tailgauge_client import models, tables
from tailgauge_client.connection import Connection
from tailgauge_client.errors import TailgaugeError
from tailgauge_client.jobs import framed
from tailgauge_client.values import cells, common_length, flat, is_column

_VALUES_PER_PUSH = 100_000


class Monitor:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self.name = connection, name
        self._path = f"/v1/monitors/{quote(name, safe='')}"

    def configure(self, baseline: Any = None, **settings: Any) -> Self:
        """Make it, or change these settings. `baseline` is errors, a tail fit or an assessment."""
        self._connection.send("PUT", self._path, self._with(baseline, settings))
        return self

    def _with(self, baseline: Any, fields: dict[str, Any]) -> dict[str, Any]:
        if baseline is None:
            return fields
        return {**fields, "baseline": tables.source(self._connection, baseline)}

    def push(self, values: Any = None, **fields: Any) -> models.PushReceipt:
        """Errors, or `actual` and `predicted`. Many go in parts, which each arrive once."""
        fields = fields if values is None else {**fields, "values": values}
        bulk = {name: cells(flat(own)) for name, own in fields.items() if is_column(own)}
        accepted, extremes = 0, []
        for start in range(0, common_length(bulk) or 1, _VALUES_PER_PUSH):
            part = {name: own[start : start + _VALUES_PER_PUSH] for name, own in bulk.items()}
            receipt = self._push(fields | part)
            accepted += receipt["accepted"]
            extremes += [start + index for index in receipt["extremes"]]
        return models.PushReceipt({**receipt, "accepted": accepted, "extremes": extremes})

    def _push(self, batch: dict[str, Any]) -> Any:
        try:
            return self._connection.send("POST", f"{self._path}/errors", batch).json()
        except TailgaugeError as error:
            if error.code != "not_found":
                raise
        self.configure()
        message = (
            f"There was no monitor {self.name!r}. The new one takes its first errors as normal."
        )
        warnings.warn(message, stacklevel=3)
        return self._connection.send("POST", f"{self._path}/errors", batch).json()

    def status(self, **query: Any) -> models.Monitor:
        return models.Monitor(self._connection.send("GET", self._path, query=query).json())

    def alerts(self, **query: Any) -> Iterator[models.Alert]:
        return self._connection.pages(f"{self._path}/alerts", models.Alert, query)

    def acknowledge(self, alert: models.Alert | str) -> models.Alert:
        id = alert if isinstance(alert, str) else alert.id
        path = f"{self._path}/alerts/{quote(id, safe='')}/acknowledge"
        return models.Alert(self._connection.send("POST", path).json())

    def errors(self, **query: Any) -> Iterator[models.StoredError]:
        return self._connection.pages(f"{self._path}/errors", models.StoredError, query)

    def history(self, **query: Any) -> Iterator[models.MonitorEvent]:
        return self._connection.pages(f"{self._path}/history", models.MonitorEvent, query)

    def fits(self, **query: Any) -> Iterator[models.MonitorFit]:
        return self._connection.pages(f"{self._path}/fits", models.MonitorFit, query)

    def rebaseline(self, baseline: Any = None, **options: Any) -> models.Monitor:
        body = self._with(baseline, options)
        return models.Monitor(
            self._connection.send("POST", f"{self._path}/rebaseline", body).json()
        )

    def dashboard(self, **query: Any) -> str:
        return self._connection.send("GET", f"{self._path}/dashboard", query=query).text

    def delete(self) -> None:
        self._connection.send("DELETE", self._path)

    def __repr__(self) -> str:
        return f"<{self._path}>"

    def _repr_html_(self) -> str:
        return framed(self.dashboard())
