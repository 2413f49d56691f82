"""A monitor to test with."""

import uuid
from urllib.parse import quote

import numpy as np

from tests.support.stack import wait_until


class Watch:
    """A monitor of half-normal errors, under a name of its own."""

    def __init__(self, client, name="m", **spec):
        self.client, self.rng = client, np.random.default_rng(0)
        self.name = f"{name}-{uuid.uuid4().hex[:8]}"
        self.path = f"/v1/monitors/{quote(self.name)}"
        self.spec = {"baseline": {"values": self.errors(3000)}, "false_alarm_period": 1e6, **spec}
        self.created = self.call("PUT", json=self.spec, expect=201)

    def errors(self, n, scale=1):
        return (scale * np.abs(self.rng.normal(size=n))).tolist()

    def call(self, method, suffix="", expect=200, **request):
        response = self.client.request(method, self.path + suffix, **request)
        assert response.status_code == expect, response.text
        return response.json() if "json" in response.headers["content-type"] else response.text

    def get(self, suffix="", **params):
        return self.call("GET", suffix, params=params)

    def push(self, values, key=None, **fields):
        headers = {"Idempotency-Key": key} if key else {}
        return self.call("POST", "/errors", json={"values": values, **fields}, headers=headers)

    def alerts(self, kind=None, **params):
        return self.get("/alerts", **params, **({"type": kind} if kind else {}))["data"]

    def refitted(self):
        count = self.get()["count"]
        return wait_until(lambda: (m := self.get())["fit"]["count"] == count and m)
