"""A successful call of every route, built from the examples in the OpenAPI document."""

import re
import uuid
from dataclasses import dataclass

import numpy as np

from app.catalog import ANALYSES

EXTERNAL_RUN = {
    "inputs": [{"name": "x", "distribution": "normal", "mean": 0, "sd": 1}],
    "model": {"type": "external"},
    "measures": [{"type": "var", "alpha": 0.05}],
    "budget": 2000,
}


@dataclass
class Call:
    operation: str
    method: str
    url: str
    body: dict

    def send(self, client):
        response = client.request(self.method, self.url, **self.body)
        assert response.is_success, f"{self.method} {self.url}: {response.text}"
        return response


def example_bodies(operation, schemas):
    """What `/docs` offers to send, as keywords of an httpx request."""
    if "requestBody" not in operation:
        query = (own for own in operation.get("parameters", ()) if own["in"] == "query")
        needed = {own["name"]: own["schema"]["examples"][0] for own in query if own["required"]}
        return [{"params": needed} if needed else {}]
    contents = operation["requestBody"]["content"].items()
    media_type, content = next(own for own in contents if own[0] != "multipart/form-data")
    schema = content.get("schema", {})
    named = schemas.get(schema.get("$ref", "").rpartition("/")[2], {})
    examples = (
        [example["value"] for example in content.get("examples", {}).values()]
        or ([content["example"]] if "example" in content else None)
        or schema.get("examples")
        or named.get("examples", [])
    )
    return [{"json" if media_type == "application/json" else "content": one} for one in examples]


def alarmed_monitor(client):
    """The name of a new monitor whose tail has become worse."""
    name, rng = f"tour-{uuid.uuid4().hex[:8]}", np.random.default_rng(0)
    baseline = {"values": rng.exponential(size=3000).tolist()}
    client.put(f"/v1/monitors/{name}", json={"baseline": baseline}).raise_for_status()
    for scale in (1, 1, 3):
        batch = {"values": rng.exponential(scale, size=1000).tolist()}
        client.post(f"/v1/monitors/{name}/errors", json=batch).raise_for_status()
    return name


def one_of_each(client):
    """A finished job of every kind, from its first example."""
    return {
        kind: client.run(kind, next(iter(analysis.examples.values())))
        for kind, analysis in ANALYSES.items()
        if analysis.examples
    }


def waiting_runs(client):
    """For each kind, the id of a run that awaits its first batch, and outputs for that."""
    assessment = {"dataset": "sample:diabetes", "target": "target", "rounds": 2}
    specs = {
        "simulations": EXTERNAL_RUN,
        "assessments": {**assessment, "model": {"type": "external"}},
    }
    for kind, spec in specs.items():
        id = client.finish(client.post(f"/v1/{kind}", json=spec))["id"]
        batch = client.get(f"/v1/{kind}/{id}/batch").json()
        outputs = [point[0] for point in batch.get("points", ())]
        yield kind, (id, outputs or [own["test"] for own in batch["rounds"]])


def tour(client):
    """The calls, with the deletions last."""
    document = client.get("/openapi.json").json()
    jobs, monitor = one_of_each(client), alarmed_monitor(client)
    ids = {kind: job["id"] for kind, job in jobs.items()}
    ids["datasets"] = client.upload(b"x\n1\n2\n")
    ids["jobs"] = client.finish(client.post("/v1/simulations", json=EXTERNAL_RUN))["id"]
    waiting = dict(waiting_runs(client))
    alert = client.get(f"/v1/monitors/{monitor}/alerts").json()["data"][0]["id"]

    calls = []
    for path, operations in document["paths"].items():
        kind = path.removeprefix("/v1/").partition("/")[0]
        parameters = {"id": ids.get(kind), "name": monitor, "alert_id": alert}
        if "/plots/" in path:
            report = client.get(jobs[kind]["links"]["report"], params={"format": "markdown"})
            parameters["name"] = re.search(r"\(plots/(.*?)\.svg\)", report.text)[1]
        if "/batch" in path:
            parameters |= {"id": waiting[kind][0], "batch": 0}
        for method, operation in operations.items():
            bodies = example_bodies(operation, document["components"]["schemas"])
            if "/batches/" in path:
                # No fixed example can answer what a run has yet to ask for.
                bodies = [{"json": {"outputs": waiting[kind][1]}}]
            assert bodies, f"{method} {path} has no example"
            url = path.format(**parameters)
            calls += [Call(operation["operationId"], method.upper(), url, body) for body in bodies]
    return sorted(calls, key=lambda call: call.method == "DELETE")
