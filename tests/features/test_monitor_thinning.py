"""A large monitor is deleted in pieces."""

import uuid

import numpy as np

from app.features.monitors import thinning
from tests.support.stack import default_project


def test_a_deletion_that_is_cut_short_leaves_a_working_monitor_and_spares_others(
    stack, monkeypatch
):
    client, values = stack.client, np.random.default_rng(0).exponential(size=70_000).round(3)
    name, other = (uuid.uuid4().hex for _ in "ab")
    path, few = f"/v1/monitors/{name}", {"values": values[:50].tolist(), "segments": [*range(50)]}
    for own in (name, other):
        client.put(f"/v1/monitors/{own}", json={"baseline": {"values": values[:500].tolist()}})
        client.post(f"/v1/monitors/{own}/errors", json=few).raise_for_status()
    client.post(f"{path}/errors", json={"values": values.tolist()}).raise_for_status()

    monkeypatch.setattr(thinning, "_ROWS_AT_A_TIME", 1)
    thinning.thin_out(default_project(**stack.settings), name)
    assert len(client.get(path).json()["segments"]) < 10
    assert client.post(f"{path}/errors", json=few).json()["count"] == 70_100
    assert client.get(f"{path}/dashboard").is_success
    assert (client.delete(path).status_code, client.get(path).status_code) == (204, 404)
    assert len(client.get(f"/v1/monitors/{other}").json()["segments"]) == 50
    assert client.get(f"/v1/tail-parameters?source_id={other}").json()["data"]
