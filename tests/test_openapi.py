"""The OpenAPI document is stable, its examples work, and answers keep to it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import schemathesis

from client import generate
from tests.support.fuzzing import fuzz
from tests.support.tour import tour

SNAPSHOT = Path(__file__).with_name("openapi.json")
GENERATOR = "openapi-python-client==0.29.0"
GENERATED_CALL = """
import sys
from tailgauge_client import Client
from tailgauge_client.api.tail_fits import create_tail_fit
from tailgauge_client.models import TailFitSpec

spec = TailFitSpec(values=[1.05**power for power in range(100)], return_periods=[1000])
job = create_tail_fit.sync(client=Client(base_url=sys.argv[1]), body=spec)
print(job.status, job.result.n, job.result.gpd.return_levels[0].period)
"""


def test_the_document_matches_its_snapshot(embedded):
    document = embedded.get("/openapi.json").json()
    if os.environ.get("UPDATE_SNAPSHOT"):
        SNAPSHOT.write_text(json.dumps(document, indent=1, ensure_ascii=False) + "\n")
        generate.main()
    assert document == json.loads(SNAPSHOT.read_text())
    assert generate.MODELS.read_text() == generate.source(document)
    # Pydantic falls back on module paths when two models share a name.
    assert [name for name in document["components"]["schemas"] if name.startswith("app__")] == []


def test_every_example_succeeds_and_every_answer_keeps_to_its_schema(client):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    for call in tour(client):
        response = call.send(client)
        operation = schema.find_operation_by_id(call.operation)
        operation.validate_response(response)
        if call.method == "POST" and "status" in response.text and "progress" in response.text:
            assert client.finish(response)["status"] in ("succeeded", "cancelled"), call


def test_generated_requests_find_no_fault():
    assert fuzz("embedded", "--phases=fuzzing", "--max-examples=4") == []


def test_a_generated_client_runs_a_tail_fit(embedded, tmp_path):
    # The generator's pins conflict with ours, so it gets an environment of its own.
    tool = [sys.executable, "-m", "uv", "tool", "run", "--quiet", "--from", GENERATOR]
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    generate = ["generate", f"--path={SNAPSHOT}", "--meta=none", "--config=config.json"]
    subprocess.run([*tool, "openapi-python-client", *generate], cwd=tmp_path, check=True)
    generated = {path.stem for path in tmp_path.glob("tailgauge_client/api/*/*.py")}
    paths = json.loads(SNAPSHOT.read_text())["paths"].values()
    assert {operation["operationId"] for path in paths for operation in path.values()} <= generated
    call = [*tool, "python", "-c", GENERATED_CALL, str(embedded.base_url)]
    assert subprocess.check_output(call, cwd=tmp_path, text=True).split()[:2] == [
        "succeeded",
        "100",
    ]
