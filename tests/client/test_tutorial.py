"""The tutorial runs as it stands, and prints what it says."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.stack import ROOT

BLOCKS = re.findall(
    r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?",
    (ROOT / "docs" / "tutorial.md").read_text(),
    re.MULTILINE | re.DOTALL,
)


def test_the_tutorial(stack, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAILGAUGE_URL", stack.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code, shown in BLOCKS:
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["bash", "-e", "-c", code], check=True)
        pattern = re.escape(shown).replace(re.escape("..."), ".*")
        printed = capfd.readouterr().out
        assert re.fullmatch(pattern, printed, re.DOTALL), printed
    names["monitor"].delete()
