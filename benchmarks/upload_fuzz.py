"""Feed the table reader damaged files: each must give a table or a refusal.

python -m benchmarks.upload_fuzz [files] [seed]
"""

import sys
from collections import Counter

from benchmarks.common import print_table
from tests.support.damaged_files import damaged_files, outcome

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    outcomes = Counter()
    for content, options in damaged_files(count, seed):
        try:
            outcomes[outcome(content, options)] += 1
        except Exception as error:
            outcomes["failure"] += 1
            print(content[:300], options, str(error)[-600:], sep="\n", file=sys.stderr)
    rows = [*outcomes.most_common(), *([] if outcomes["failure"] else [("failure", 0)])]
    print_table("Damaged files (target: no failure)", ["Outcome", "Files"], rows)
    sys.exit(outcomes["failure"] > 0)
