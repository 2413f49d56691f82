"""The client installs by itself, and then needs nothing but its HTTP library."""

import shutil
import subprocess

from tests.support.install import UV
from tests.support.stack import ROOT

PROGRAM = """
import importlib.util, sys
from tailgauge_client import Client

assert not importlib.util.find_spec("numpy")
job = Client(sys.argv[1], trust_env=False).fit_tail([row**0.5 for row in range(25_000)])
print(job.result.n, job.spec["column"])
"""


def test_it_installs_from_a_wheel_and_from_a_git_subdirectory(embedded, tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    shutil.copytree(
        ROOT / "client", tmp_path / "client", ignore=shutil.ignore_patterns("__pycache__")
    )
    run("git", "init", "--quiet")
    run("git", "add", "client")
    run(
        "git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--quiet", "-m", "a"
    )
    run(*UV, "build", "--quiet", "--wheel", "--out-dir", "dist", "client")
    for requirement in (
        next(tmp_path.glob("dist/*.whl")),
        f"git+{tmp_path.as_uri()}#subdirectory=client",
    ):
        run(*UV, "venv", "--quiet", "--clear", "--python", UV[0], "env")
        install = ["pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt"]
        run(*UV, *install, "--python", "env", requirement)
        assert "exit status" in run("env/bin/tailgauge-gate", "--help")
        assert (
            run("env/bin/python", "-I", "-c", PROGRAM, str(embedded.base_url)) == "25000 values\n"
        )
