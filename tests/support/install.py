"""Serve from a read-only install, away from the checkout."""

import contextlib
import os
import subprocess
import sys

import httpx

from tests.support.stack import Stack, wait_until

UV = [sys.executable, "-m", "uv"]


# Root ignores file modes unless it gives up that capability.
OBEY_MODES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def assess_from_install(requirement, folder):
    """Install read-only into `folder`, and return the report of an assessment served from there."""
    site, home = folder / "site", folder / "home"
    home.mkdir()
    install = ["pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    subprocess.run([*UV, *install, "--target", site, requirement], check=True)
    subprocess.run(["chmod", "-R", "a-w", site, home], check=True)
    environment = ["env", f"PYTHONPATH={site}", f"HOME={home}"]
    stack = Stack(command=[*OBEY_MODES, *environment, site / "bin" / "tailgauge"], concurrency=1)

    def is_up():
        assert stack.processes["api"].poll() is None, stack.log("api")
        with contextlib.suppress(httpx.TransportError):
            return stack.client.get("/healthz").is_success

    try:
        stack.start("api", [*stack.command, "serve", "--port", str(stack.port)], cwd=home)
        wait_until(is_up)
        spec = {"dataset": "sample:diabetes", "target": "target", "model": {"type": "linear"}}
        job = stack.client.run("assessments", spec)
        assert list((stack.folder / "data" / "cache").rglob("*.nbc"))
        return stack.client.get(job["links"]["report"]).text
    finally:
        stack.__exit__()
        subprocess.run(["chmod", "-R", "u+w", site, home], check=True)
