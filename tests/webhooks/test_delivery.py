"""Receivers that hang, go away or ask for a pause, and the secrets that reach them."""

import json
import re
import threading
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from app.webhooks import outbox
from tests.support.mock_server import mock_server
from tests.support.stack import default_project, wait_until


def announce(stack, url, count=1):
    """Queue events, and return a function that lists them."""
    event = outbox.Event("test", uuid.uuid4().hex, {}, "")
    with default_project(**stack.settings).database.write() as connection:
        for _ in range(count):
            outbox.announce(connection, "default", outbox.Webhook(url=url), event)

    def listed():
        everything = stack.client.get("/v1/webhooks/deliveries?limit=1000").json()["data"]
        return [each for each in everything if each["source"] == event.source]

    return listed


def test_a_receiver_that_hangs_delays_only_its_own_events_and_410_ends_them(stack):
    released = threading.Event()

    def respond(request):
        return (410 if request.path == "/hangs" and released.wait(30) else 204), b""

    with mock_server(respond) as server:
        stuck = announce(stack, f"{server.url}/hangs", 200)
        wait_until(lambda: server.requests)
        other = announce(stack, f"{server.url}/answers")
        wait_until(lambda: other()[0]["status"] == "delivered")
        assert not any(event["last_error"] for event in stuck()), "none has timed out yet"
        released.set()
        wait_until(lambda: {event["status"] for event in stuck()} == {"failed"})
        later = announce(stack, f"{server.url}/hangs")
        assert "410" in wait_until(lambda: later()[0]["last_error"])
        assert (later()[0]["status"], later()[0]["attempts"]) == ("failed", 0)
    assert len(server.requests) <= 5


def test_retry_after_holds_back_all_of_a_receivers_events_and_later_ones(stack):
    def soonest(events):
        return min(datetime.fromisoformat(event["next_attempt_at"]) for event in events)

    with mock_server(lambda _request: (429, b"", {"Retry-After": 3600})) as server:
        events = announce(stack, server.url, 10)
        wait_until(lambda: any(event["last_error"] for event in events()))
        later = announce(stack, server.url)
        wait_until(lambda: soonest(later()) > datetime.now(UTC) + timedelta(minutes=58))
    assert soonest(events()) == soonest(later()) and later()[0]["attempts"] == 0


def test_both_secrets_sign_until_the_overlap_ends(stack):
    def signs(secret):
        with mock_server() as server:
            announce(stack, server.url)
            (request,) = wait_until(lambda: server.requests)
        return Verifier(secret).verify(request.body, request.headers)

    client, idempotent = stack.client, {"Idempotency-Key": uuid.uuid4().hex}
    first = client.get("/v1/webhooks/secret").json()["secret"]
    second, again = (
        client.post("/v1/webhooks/secret/rotate", headers=idempotent).json() for _ in "ab"
    )
    assert second == again and second["secret"] != first
    assert signs(first) and signs(second["secret"])
    client.post("/v1/webhooks/secret/rotate", json={"overlap_seconds": 0})
    with pytest.raises(WebhookVerificationError):
        signs(second["secret"])


def test_no_answer_or_hash_gives_away_a_url_or_a_token(embedded):
    def simulate(secret):
        model = {"type": "http", "url": f"{server.url}/model?key={secret}", "token": secret}
        inputs = [{"name": "x", "distribution": "normal", "mean": 0, "sd": 1}]
        spec = {"inputs": inputs, "model": model, "budget": 200, "webhook": hook(secret)}
        return embedded.run("simulations", spec | {"measures": [{"type": "var", "alpha": 0.1}]})

    def hook(secret):
        return {"url": f"{server.url}/hooks/{secret}"}

    def respond(request):
        points = json.loads(request.body).get("points", [])
        return 200, json.dumps({"outputs": [point[0] for point in points]}).encode()

    with mock_server(respond) as server:
        jobs = [simulate("s3cret-one"), simulate("s3cret-two")]
        monitor = embedded.put("/v1/monitors/masked", json={"webhook": hook("s3cret")})
        wait_until(lambda: "/hooks/s3cret-two" in {request.path for request in server.requests})
    reports = [embedded.get(job["links"]["report"] + "?format=markdown").text for job in jobs]
    pages = ["/v1/webhooks/deliveries", "/v1/monitors/masked", "/v1/monitors/masked/dashboard"]
    assert "s3cret" not in str([jobs, reports, monitor.text, [embedded.get(p).text for p in pages]])
    assert jobs[0]["spec"]["webhook"]["url"] == f"{server.url}/********"
    assert len({re.search(r"[0-9a-f]{64}", report)[0] for report in reports}) == 1
    echoed = embedded.put("/v1/monitors/masked", json={"webhook": jobs[0]["spec"]["webhook"]})
    assert "give the real URL" in echoed.json()["detail"]
