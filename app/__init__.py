"""Tailgauge: how bad can it get, and how sure are we?"""

import gc

__version__ = "0.2.0"

# At the default of 700, collecting takes a large share of start-up and of compiling.
gc.set_threshold(20_000)
