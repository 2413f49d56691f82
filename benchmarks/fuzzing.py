"""A long Schemathesis run on both back ends. Further arguments go to Schemathesis."""

import sys

from tests.support.fuzzing import fuzz
from tests.support.stack import BACKENDS

if __name__ == "__main__":
    faults = [
        fault for backend in BACKENDS for fault in fuzz(backend, "--max-examples=50", *sys.argv[1:])
    ]
    print(*faults, f"{len(faults)} faults", sep="\n")
    sys.exit(bool(faults))
