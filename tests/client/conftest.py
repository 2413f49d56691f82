import pytest
from tailgauge_client import Client


@pytest.fixture
def tg(embedded):
    with Client(str(embedded.base_url), trust_env=False) as client:
        yield client
