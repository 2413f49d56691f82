"""The backup and restore commands of the operations page, tried on a live service."""

import re
import subprocess
from pathlib import Path

from tests.support.stack import ROOT, Stack, postgres_program

OPERATIONS = (ROOT / "docs" / "operations.md").read_text()


def documented(program):
    return re.search(rf"^\$ .*?({program} .*)$", OPERATIONS, re.MULTILINE)[1]


def test_a_backup_restores_into_an_empty_service(stack, tmp_path):
    dataset = stack.client.upload(b"x\n1\n2\n")
    job = stack.client.run("tail-fits", {"dataset": "sample:diabetes", "column": "target"})
    restored = Stack(stack.backend, concurrency=1)

    def shell(command, service):
        environment = service.env
        if stack.backend == "celery":
            environment["PATH"] = (
                f"{Path(postgres_program('pg_dump')).parent}:{environment['PATH']}"
            )
            address = {"PGHOST": "127.0.0.1", "PGPORT": str(service.postgres_port)}
            environment |= {**address, "PGDATABASE": "postgres"}
        command = command.replace(".tailgauge", str(service.settings["data_dir"]))
        subprocess.run(command, shell=True, check=True, cwd=tmp_path, env=environment)

    try:
        if stack.backend == "celery":
            shell(documented("pg_dump"), stack)
            restored.start_postgres()
            shell(documented("pg_restore"), restored)
        else:
            shell(documented("python3"), stack)
            shell(documented("mkdir"), restored)
        restored.start_api()
        assert restored.client.get(job["links"]["self"]).json() == job
        assert restored.client.get(f"/v1/datasets/{dataset}/download").text == "x\n1\n2\n"
    finally:
        restored.__exit__()
