"""What any release stored still opens, whole, and still works."""

import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from alembic import command

from app.infra.database import Database
from app.infra.migrations import alembic_config
from app.infra.settings import Settings
from tests.support.simulations import case
from tests.support.stack import Stack


class Restored(Stack):
    """On Postgres, the stored rows are first copied into the schema that they were written in."""

    def start_postgres(self):
        super().start_postgres()
        source = sa.create_engine(f"sqlite:///{self.settings['data_dir']}/tailgauge.db")
        (schema := sa.MetaData()).reflect(source)
        target, config = Database(Settings(**self.settings)), alembic_config()
        with source.connect() as old, target.write() as new:
            config.attributes["connection"] = new
            new.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
            command.upgrade(config, old.scalar(schema.tables["alembic_version"].select()))
            for table in schema.sorted_tables:
                rows = old.execute(table.select()).mappings().all()
                if rows and table.name != "alembic_version":
                    new.execute(table.insert(), rows)
        target.engine.dispose()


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


def assert_the_drift_goes_on(client, monitor):
    rng = np.random.default_rng(0)

    def after(scale, **fields):
        values = (scale * rng.exponential(size=1000)).tolist()
        client.post(f"{monitor}/errors", json={"values": values, **fields}).raise_for_status()
        return client.get(f"{monitor}/alerts?type=tail_drift").json()["data"]

    (alert,) = after(2)
    assert (alert["status"], alert["since"]) == ("firing", 2004)
    assert alert["severity"] == pytest.approx(2, rel=0.2)
    assert [alert["status"] for alert in after(0.9)] == ["resolved"]
    assert client.get(f"{monitor}/history").json()["data"][-1]["type"] == "alert.firing"
    assert after(3, segment="new")[0]["segment"] == "new"


def assert_answers_alike(now, then, method):
    """The textbook's levels stay, and a newer default model says that it answered."""
    if now["method_version"] == then.get("method_version"):
        assert_holds(now, then)
        return
    assert "newer_method" in [warning["code"] for warning in now["warnings"]]
    for model in filter(then.get, ("gpd", "gev")):
        for new, old in zip(now[model]["return_levels"], then[model]["return_levels"], strict=True):
            new, old = new["level"], old["level"]
            if method == "mle":
                assert new["estimate"] == pytest.approx(old["estimate"])
            assert new["lower"] <= old["upper"] and old["lower"] <= new["upper"]


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name
)
def test_a_stored_database_opens_and_goes_on(archive, backend, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    stored = json.loads((tmp_path / "expected.json").read_text())
    with Restored(backend, data_dir=tmp_path, concurrency=1) as stack:
        client = stack.client
        client.headers["Authorization"] = f"Bearer {stored['key']}"
        for call, answer in stored["answers"]:
            # Reasons keep their codes and order, but their effects were linearised in 0.1.0.
            for score in answer.get("scores", ()):
                score["reasons"] = [{"code": reason["code"]} for reason in score["reasons"]]
            if call["method"] == "GET" and call["url"].endswith("/errors"):
                # The segments' values are now listed among those that had none.
                values = client.get(call["url"], params={"limit": 1000}).json()["data"]
                values = [value for value in values if value["segment"] is None]
                assert_holds(values[: len(answer["data"])], answer["data"])
                continue
            assert_holds(client.request(**call).json(), answer)
        listed = {job["links"]["self"]: job for job in client.get("/v1/jobs").json()["data"]}
        assert all(
            re.search(r"\d|riskiest", listed[url]["summary"]) for url in stored["jobs"].values()
        )
        assert stored["dataset"] in [own["id"] for own in client.get("/v1/datasets").json()["data"]]
        for call, answer in stored.get("queries", ()):
            method = client.get(call["url"].removesuffix("/query")).json()["spec"]["method"]
            assert_answers_alike(client.request(**call).json(), answer, method)
        if then := stored.get("stream"):
            now = client.get(stored["monitor"], params={"segment": then["segment"]}).json()
            assert_holds(now["stream"], then | {"last_push_at": now["stream"]["last_push_at"]})
        for url in stored["jobs"].values():
            assert "To reproduce" in client.get(f"{url}/report?format=markdown").text
        assert "北京" in client.get(f"/v1/datasets/{stored['dataset']}/download").text
        query = client.post(f"{stored['jobs']['tail-fits']}/query", json={"return_periods": [77]})
        assert query.json()["gpd"]["return_levels"][0]["period"] == 77
        drawn = {"distribution": "tail_fit", "id": stored["jobs"]["tail-fits"].rpartition("/")[2]}
        spec = {**case([{"name": "x", **drawn}], "x"), "budget": 500}
        simulated = client.run(
            "simulations", {**spec, "measures": [{"type": "var", "alpha": 1 / 77}]}
        )
        level = query.json()["gpd"]["return_levels"][0]["level"]
        assert simulated["result"]["measures"][0]["value"] == pytest.approx(level, rel=0.05)

        count = client.get(stored["monitor"]).json()["count"]
        assert (
            client.post(f"{stored['monitor']}/errors", json={"values": [1]}).json()["count"]
            == count + 1
        )
        assert client.get(f"{stored['monitor']}/dashboard").is_success
        assert_the_drift_goes_on(client, stored["monitor"])

        while (job := client.finish(client.get(stored["waiting"])))["status"] == "awaiting_input":
            batch = client.get(f"{stored['waiting']}/batch").json()
            outputs = {"outputs": [point[0] for point in batch["points"]]}
            client.put(
                f"{stored['waiting']}/batches/{batch['batch']}", json=outputs
            ).raise_for_status()
        assert job["result"]["measures"][0]["value"]["estimate"] == pytest.approx(1.645, abs=0.05)
