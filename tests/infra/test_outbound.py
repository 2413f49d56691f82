import asyncio
import time

import pytest

from app.infra.outbound import Outbound, OutboundError, check_url
from app.infra.settings import Settings
from app.risk.core import InputError
from tests.support.mock_server import mock_server


def fetch(url, allowed="127.0.0.1", seconds=30):
    async def call():
        async with Outbound(Settings(allowed_hosts=allowed)) as http:
            return await http.request("POST", url, b"{}", seconds=seconds, max_bytes=100)

    return asyncio.run(call())


def test_only_an_allowed_host_or_port_is_called():
    with mock_server(lambda _request: (200, b"ok")) as server:
        for allowed in ("", "localhost", "127.0.0.1:1"):
            with pytest.raises(InputError, match="TAILGAUGE_ALLOWED_HOSTS"):
                fetch(server.url, allowed)
        assert server.requests == []
        assert fetch(server.url, server.url.removeprefix("http://")) == b"ok"


@pytest.mark.parametrize(
    "url",
    ["ftp://127.0.0.1/", "http://a@127.0.0.1/", "http://[::zz]/", "", "http://127.0.0.1:99999"],
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(InputError) as refusal:
        check_url(Settings(allowed_hosts="127.0.0.1"), url)
    assert refusal.value.code == "invalid_url"


@pytest.mark.parametrize(
    ("respond", "seconds", "reason"),
    [
        (lambda _request: (307, b"", {"Location": "/again"}), 30, "status 307"),
        (lambda _request: (200, b"x" * 101), 30, "longer than 100"),
        (lambda _request: time.sleep(0.5) or (200, b""), 0.1, "within 0.1 s"),
    ],
)
def test_redirects_and_long_or_slow_answers_fail(respond, seconds, reason):
    with mock_server(respond) as server, pytest.raises(OutboundError, match=reason):
        fetch(server.url, seconds=seconds)
    assert len(server.requests) <= 1
