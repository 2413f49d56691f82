import json

from tests.support.mock_server import mock_server
from tests.support.stack import wait_until

ERRORS = {"dataset": "sample:errors", "column": "error"}


def test_headers_are_sent_and_never_shown_and_slack_gets_text(client):
    with mock_server() as receiver:
        webhook = {"url": receiver.url, "format": "slack", "headers": {"X-Token": "s3cret"}}
        job = client.run("tail-fits", {"name": "<!channel> & co", "webhook": webhook, **ERRORS})
        path, spec = "/v1/monitors/with-headers", {"baseline": {"values": [*range(100)]}}
        created = client.put(path, json=spec | {"webhook": webhook})
        changed = client.put(path, json={"window": 500})
        client.post(f"{path}/errors", json={"values": [1e12]})
        wait_until(lambda: len(receiver.requests) == 2)
    assert [request.headers["X-Token"] for request in receiver.requests] == ["s3cret"] * 2
    texts = sorted(json.loads(request.body)["text"] for request in receiver.requests)
    assert texts[0].startswith("&lt;!channel&gt; &amp; co: succeeded")
    assert "with-headers" in texts[1]
    reads = (job["links"]["self"], job["links"]["report"], "/v1/webhooks/deliveries", path)
    for answer in (created, changed, *map(client.get, reads)):
        assert "s3cret" not in answer.text
    masked = webhook | {"headers": changed.json()["settings"]["webhook"]["headers"]}
    assert "masked" in client.put(path, json={"webhook": masked}).json()["detail"]
    client.delete(path)


def test_headers_that_would_break_the_request_are_refused(embedded):
    for headers in (
        {"Host": "a"},
        {"webhook-id": "a"},
        {"A": "b\r\nC: d"},
        {"A b": "c"},
        {"A": "é"},
    ):
        webhook = {"url": "http://127.0.0.1/", "headers": headers}
        answer = embedded.put("/v1/monitors/refused", json={"webhook": webhook})
        assert (answer.status_code, "headers" in answer.json()["detail"]) == (422, True)
