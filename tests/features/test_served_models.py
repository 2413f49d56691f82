"""A served model's own errors and requests for a pause."""

import json
import time

import pytest

from tests.support.mock_server import mock_server

DECLARATIONS = {
    "/Info": {"models": ["m"]},
    "/InputSizes": {"inputSizes": [1]},
    "/OutputSizes": {"outputSizes": [1]},
}


def simulate(client, **model):
    inputs = [{"name": "x", "distribution": "normal", "mean": 0, "sd": 1}]
    spec = {"inputs": inputs, "model": model, "budget": 200, "failure_loss": 99}
    spec["measures"] = [{"type": "var", "alpha": 0.1}]
    return client.finish(client.post("/v1/simulations", json=spec))


@pytest.mark.parametrize(
    ("status", "error"),
    [(500, "InvalidOutput"), (400, "UnsupportedFeature"), (200, "InvalidInput")],
)
def test_a_umbridge_error_fails_the_run_and_is_no_loss(embedded, status, error):
    def respond(request):
        if declaration := DECLARATIONS.get(request.path):
            return 200, json.dumps(declaration).encode()
        return status, json.dumps({"error": {"type": error, "message": "Mend me!"}}).encode()

    with mock_server(respond) as server:
        job = simulate(embedded, type="umbridge", url=server.url)
    assert f"{error}: Mend me" in job["error"]["detail"]
    assert len(server.requests) == 4


def test_retry_after_is_honoured(embedded):
    times = []

    def respond(request):
        times.append(time.monotonic())
        if len(times) == 1:
            return 429, b"", {"Retry-After": 1}
        points = json.loads(request.body)["points"]
        return 200, json.dumps({"outputs": [point[0] for point in points]}).encode()

    with mock_server(respond) as server:
        assert simulate(embedded, type="http", url=server.url)["status"] == "succeeded"
    assert times[1] - times[0] >= 1
    with mock_server(
        lambda _: (503, b"", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})
    ) as server:
        assert "a pause of" in simulate(embedded, type="http", url=server.url)["error"]["detail"]
    assert len(server.requests) == 1
