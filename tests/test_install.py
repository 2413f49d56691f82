"""The package works away from the checkout, from a folder that it cannot write to."""

import subprocess

from tests.support.install import UV, assess_from_install
from tests.support.stack import ROOT


def test_a_wheel_serves_an_assessment_and_its_report(tmp_path):
    subprocess.run([*UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    assert "<svg" in assess_from_install(next(tmp_path.glob("*.whl")), tmp_path)
