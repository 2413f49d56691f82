"""What any release stored still opens, whole, and still works."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.stack import Stack


def assert_holds(now, then):
    """A later version may add fields, but not drop or change one."""
    if isinstance(then, dict):
        for name in then:
            assert_holds(now[name], then[name])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then)


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name
)
def test_a_stored_database_opens_and_goes_on(archive, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    stored = json.loads((tmp_path / "expected.json").read_text())
    with Stack(data_dir=tmp_path, concurrency=1) as stack:
        client = stack.client
        client.headers["Authorization"] = f"Bearer {stored['key']}"
        for call, answer in stored["answers"]:
            assert_holds(client.request(**call).json(), answer)
        for url in stored["jobs"].values():
            assert "To reproduce" in client.get(f"{url}/report?format=markdown").text
        assert "北京" in client.get(f"/v1/datasets/{stored['dataset']}/download").text
        query = client.post(f"{stored['jobs']['tail-fits']}/query", json={"return_periods": [77]})
        assert query.json()["gpd"]["return_levels"][0]["period"] == 77

        count = client.get(stored["monitor"]).json()["count"]
        assert (
            client.post(f"{stored['monitor']}/errors", json={"values": [1]}).json()["count"]
            == count + 1
        )
        assert client.get(f"{stored['monitor']}/dashboard").is_success

        while (job := client.finish(client.get(stored["waiting"])))["status"] == "awaiting_input":
            batch = client.get(f"{stored['waiting']}/batch").json()
            outputs = {"outputs": [point[0] for point in batch["points"]]}
            client.put(
                f"{stored['waiting']}/batches/{batch['batch']}", json=outputs
            ).raise_for_status()
        assert job["result"]["measures"][0]["value"]["estimate"] == pytest.approx(1.645, abs=0.05)
