"""The Compose deployment, without a Docker engine: its file, and the commands that it runs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.mock_server import mock_server
from tests.support.stack import ROOT, Stack, missing_programs, require_programs, wait_until

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.fixture
def checkout(tmp_path):
    for name in ("Makefile", "docker-compose.yml", "Dockerfile"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def test_compose_accepts_the_file_only_with_the_password_that_make_writes(checkout):
    plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    )
    require_programs([] if plugin or shutil.which("docker-compose") else ["docker-compose"])
    command = [*(["docker", "compose"] if plugin else ["docker-compose"]), "config"]
    environment = {"PATH": os.environ["PATH"]}
    assert subprocess.run(command, cwd=checkout, env=environment, capture_output=True).returncode

    subprocess.run(["make", "password"], cwd=checkout, check=True, capture_output=True)
    assert (checkout / ".env").stat().st_mode & 0o077 == 0
    password = re.fullmatch(
        r"\nPOSTGRES_PASSWORD=([0-9a-f]{48})\n", (checkout / ".env").read_text()
    )[1]
    services = yaml.safe_load(subprocess.check_output(command, cwd=checkout, env=environment))[
        "services"
    ]
    assert services["worker"]["environment"]["PGPASSWORD"] == password
    assert "@postgres:" in services["worker"]["environment"]["TAILGAUGE_DATABASE_URL"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == [
        "migrate"
    ]
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)

    (checkout / ".env").write_text("POSTGRES_PASSWORD=x\nTAILGAUGE_DATABASE_URL=postgresql:///own")
    config = yaml.safe_load(subprocess.check_output(command, cwd=checkout, env=environment))
    assert config["services"]["api"]["environment"]["TAILGAUGE_DATABASE_URL"] == "postgresql:///own"


def test_make_names_the_platforms_on_a_python_that_the_pins_lack(checkout):
    (checkout / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 15, 0)")
    command = ["make", ".venv/bin/uv", f"PYTHON=PYTHONPATH=. {sys.executable}"]
    refusal = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    assert "needs Python 3.11 to 3.14" in refusal.stderr and not (checkout / ".venv").exists()


def test_the_commands_of_the_deployment_serve_a_job(checkout):
    require_programs(missing_programs())
    stack = Stack("celery", concurrency=1)
    ports = {"8000": stack.port, "5432": stack.postgres_port, "6379": stack.redis_port}

    def local(words):
        words = [re.sub("|".join(ports), lambda port: str(ports[port[0]]), word) for word in words]
        return [
            {"python": sys.executable, "0.0.0.0": "127.0.0.1"}.get(word, word) for word in words
        ]

    def is_healthy(name):
        form, *words = SERVICES[name]["healthcheck"]["test"]
        command = ["sh", "-c", words[0].replace("$$", "$")] if form == "CMD-SHELL" else local(words)
        environment = stack.env | {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        return subprocess.run(command, env=environment, capture_output=True).returncode == 0

    recipe = subprocess.check_output(["make", "--dry-run", "up"], cwd=checkout, text=True)
    first_key = re.search(r"compose run --rm api (.*)", recipe)[1].split()
    try:
        stack.start_postgres()
        stack.start_redis()
        assert "tailgauge migrate" in stack.cli(*first_key, check=False).stderr
        stack.cli(*SERVICES["migrate"]["command"])
        key = stack.cli(*first_key).stdout.strip()
        assert stack.cli(*first_key).stdout == ""
        (checkout / "app.py").write_text("raise ImportError('a file of the user')")
        for name in ("api", "worker"):
            command = [
                Path(sys.executable).with_name("tailgauge"),
                *local(SERVICES[name]["command"]),
            ]
            stack.start(name, command, cwd=checkout)
        with mock_server(lambda _request: (502, b"")) as proxy:
            for name in ("postgres", "redis", "api", "worker"):
                wait_until(lambda name=name: is_healthy(name), seconds=600, pause=0.5)
        spec = {"dataset": "sample:diabetes", "target": "target", "model": {"type": "ridge"}}
        assert stack.client.post("/v1/assessments", json=spec).status_code == 401
        stack.client.headers["Authorization"] = f"Bearer {key}"
        assert stack.client.run("assessments", spec)["result"]["tail"]["n"] > 0
    finally:
        stack.__exit__()
