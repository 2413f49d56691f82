"""Private copies of the real service, for tests and benchmarks, on loopback only."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
import pytest

from app.infra.database import Database
from app.infra.services import Services
from app.infra.settings import Settings
from app.resources.project import Project

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "app.cli"]
TOY_COMMAND = [sys.executable, "-m", "tests.support.toy"]
BACKENDS = ("embedded", "celery")


def postgres_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(debian[-1]) if debian else shutil.which(name)


def missing_programs():
    found = {"postgres": postgres_program("postgres"), "redis-server": shutil.which("redis-server")}
    return [name for name, path in found.items() if not path]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, pause=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(pause)
    return value


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Client(httpx.Client):
    def finish(self, response, seconds=300):
        """The job that a response describes, once it has ended or awaits input."""
        assert response.status_code in (200, 201, 202), response.text
        job, deadline = response.json(), time.monotonic() + seconds
        while job["status"] in ("queued", "running") and time.monotonic() < deadline:
            job = self.get(job["links"]["self"], headers={"Prefer": "wait=20"}).json()
        return job

    def run(self, analysis, spec):
        """Submit a job and return it once it has succeeded."""
        job = self.finish(self.post(f"/v1/{analysis}", json=spec))
        assert job["status"] == "succeeded", job["error"]
        return job

    def upload(self, table):
        """Store a Polars frame or a file's bytes, and return the dataset's id."""
        if not isinstance(table, bytes):
            with tempfile.TemporaryFile() as file:
                table.write_parquet(file)
                file.seek(0)
                table = file.read()
        response = self.post("/v1/datasets", content=table)
        assert response.status_code == 201, response.text
        return response.json()["id"]


class Stack:
    """`with Stack("celery", lease_seconds=2) as stack:`, where the keywords are settings."""

    def __init__(self, backend="embedded", *, command=COMMAND, **settings):
        self.backend, self.command = backend, command
        self.folder = Path(tempfile.mkdtemp(prefix="tailgauge-"))
        self.folder.chmod(0o755)
        self.port, self.postgres_port, self.redis_port = free_port(), free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        # Workers at their usual low priority would starve beside other tests.
        defaults = {"data_dir": self.folder / "data", "concurrency": 2, "worker_niceness": 0}
        defaults["spares"] = False
        self.settings = {**defaults, **settings}
        if backend == "celery":
            self.settings = {
                "database_url": f"postgresql://tailgauge@127.0.0.1:{self.postgres_port}/postgres",
                "redis_url": f"redis://127.0.0.1:{self.redis_port}/0",
                **self.settings,
            }
        self.processes = {}
        self.client = Client(base_url=self.url, timeout=300, trust_env=False)

    def __enter__(self):
        try:
            if self.backend == "celery":
                self.start_postgres()
                self.start_redis()
                self.cli("migrate")
                self.start_worker()
            self.start_api()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error):
        self.client.close()
        for name in reversed(list(self.processes)):
            self.stop(name, signal.SIGQUIT if name == "postgres" else signal.SIGKILL, family=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def env(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TAILGAUGE_")}
        own = {f"TAILGAUGE_{name.upper()}": str(value) for name, value in self.settings.items()}
        return {**inherited, **own}

    def cli(self, *arguments, check=True):
        command = [*self.command, *arguments]
        return subprocess.run(
            command, env=self.env, cwd=ROOT, check=check, capture_output=True, text=True
        )

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def start(self, name, command, cwd=ROOT, **options):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command, env=self.env, cwd=cwd, stdout=log, stderr=log, **options
            )

    def children(self, name):
        return psutil.Process(self.processes[name].pid).children(recursive=True)

    def stop(self, name, how=signal.SIGTERM, *, family=False):
        """Signal a process and wait for it; with `family`, then kill what it had started."""
        children = self.children(name) if self.processes[name].poll() is None else []
        process = self.processes.pop(name)
        process.send_signal(how)
        process.wait(60)
        for child in children if family else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()

    def start_api(self, name="api", port=None):
        port = port or self.port
        self.start(name, [*self.command, "serve", "--port", str(port)])

        def is_ready():
            assert self.processes[name].poll() is None, self.log(name)
            with contextlib.suppress(httpx.TransportError):
                return self.client.get(f"http://127.0.0.1:{port}/readyz").is_success

        wait_until(is_ready, seconds=600)

    def start_worker(self, name="worker"):
        self.start(name, [*self.command, "worker"])

    def start_redis(self):
        options = ["--port", str(self.redis_port), "--bind", "127.0.0.1", "--save", ""]
        self.start("redis", ["redis-server", *options], cwd=self.folder)

    def start_postgres(self, encoding="UTF8"):
        # Postgres refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        data = self.folder / "postgres"
        if not data.exists():
            data.mkdir()
            shutil.chown(data, user or os.geteuid())
            options = ["-U", "tailgauge", "-A", "trust", "-E", encoding, "--locale=C", "--no-sync"]
            initdb = [postgres_program("initdb"), "-D", data, *options]
            subprocess.run(initdb, user=user, cwd=data, check=True, capture_output=True)
        address = ["-h", "127.0.0.1", "-p", str(self.postgres_port)]
        server = [postgres_program("postgres"), "-D", data, *address, "-k", ""]
        self.start("postgres", server, cwd=data, user=user)
        ready = [postgres_program("pg_isready"), "-q", *address]
        wait_until(lambda: subprocess.run(ready).returncode == 0)


def require_programs(missing):
    """Skip where programs are not installed; CI installs them, so there it is a failure."""
    if missing:
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"needs {' and '.join(missing)}, which this machine lacks")


def default_project(**settings):
    """For calling the service's own code, on the database of those settings."""
    settings = Settings(**settings)
    return Project("default", Services(settings, Database(settings), lambda _count: None))
