"""Schemathesis over the whole OpenAPI document."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tests.support.stack import Stack
from tests.support.tour import alarmed_monitor, one_of_each

CONFORMANCE = [f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")]


def fuzz(backend, *options):
    """The faults found: Schemathesis's report, and what the service logged as an error."""
    # A service of its own, which may call no host, whatever URLs are made up.
    with Stack(backend, max_job_seconds=60, log_level="DEBUG") as stack:
        # Real ids for most requests, or nearly all would end at a 404.
        known = {
            f"/v1/{kind}/{{id}}": ("id", job["id"])
            for kind, job in one_of_each(stack.client).items()
        }
        known["/v1/monitors/{name}"] = ("name", alarmed_monitor(stack.client))
        (stack.folder / "schemathesis.toml").write_text(
            "".join(
                f"[[operations]]\ninclude-path-regex = '^{re.escape(prefix)}/'\n"
                f"parameters = {{ 'path.{name}' = '{value}' }}\n"
                for prefix, (name, value) in known.items()
            )
        )
        run = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"{stack.url}/openapi.json",
                f"--checks=not_a_server_error,{','.join(CONFORMANCE)}",
                "--header=Prefer: respond-async",
                "--suppress-health-check=all",
                "--warnings=off",
                "--max-redirects=0",
                "--seed=0",
                *options,
            ],
            cwd=stack.folder,
            capture_output=True,
            text=True,
        )
        logs = "".join(stack.log(name) for name in stack.processes.keys() & {"api", "worker"})
        errors = [json.loads(line) for line in logs.splitlines() if '"level": "ERROR"' in line]
        print(run.stdout[-1200:])
        return errors + ([run.stdout + run.stderr] if run.returncode else [])
