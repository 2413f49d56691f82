"""How often do the default intervals hold the truth?

python -m benchmarks.calibration [laws|clustered|rows] [samples per case]
"""

import sys

import numpy as np

from benchmarks.common import print_table
from tests.support.coverage import QUANTITIES, clustered, independent, repeated, study


def main(which="laws", samples=150):
    cases = {"laws": independent, "clustered": clustered, "rows": repeated}[which]()
    results = study(cases, int(samples))
    columns = [*QUANTITIES, "worst case"]

    def shares(name, side):
        found = [results[name][column] for column in columns]
        return [f"{np.mean(np.equal(one, side)):.1%}" if one else "-" for one in found]

    names = [*cases, *(name for name in results if name.startswith("n = "))]
    rows = [[name, *shares(name, 0), "88% or more" * (name in cases)] for name in names]
    rows.append(["**average**", *shares("all", 0), "93% to 98%"])
    rows.append(["**truth above the upper end**", *shares("all", 1), "5% or less"])
    title = f"Coverage of 95% intervals at periods n and 10 n, {samples} samples per case"
    print_table(title, ["Case", *columns, "Target"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
