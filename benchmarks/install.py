"""Install the last commit from a local git URL, read-only, and serve an assessment from it."""

import tempfile
from pathlib import Path

from tests.support.install import assess_from_install
from tests.support.stack import ROOT

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report = assess_from_install(f"tailgauge @ git+{ROOT.as_uri()}", Path(folder))
    print(f"The report has {report.count('<svg')} plots.")
