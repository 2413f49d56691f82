"""A whole survival model, through HTTP and in this process, beside lifelines' bare Cox fit."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl
from lifelines import CoxPHFitter, CoxTimeVaryingFitter

from benchmarks.common import duration, median_seconds, print_table
from tests.support.lifetimes import fit_table, mgus2, real
from tests.support.stack import Stack

TERMS, PERIODS = 10, 5
FEATURES = [f"x{index}" for index in range(TERMS)]
KINDS = {
    "One row each": {},
    "Distinct times": {},
    "Strata": {"strata": "site"},
    "Late entry": {"start": "start"},
    "Start and stop rows": {"start": "start", "subject": "id"},
    "Competing exits": {"competing": [2]},
}


def simulate(n, roles, in_days=True):
    """About `n` rows, by default in whole days, where lifelines is at its quickest."""
    rng = np.random.default_rng(n)
    periods = PERIODS if "subject" in roles else 1
    shape = (2 * n // (1 + periods), periods)
    features = rng.normal(size=(*shape, TERMS))
    life = (
        200
        * periods
        * rng.exponential(size=shape)
        / np.exp(features @ np.linspace(-0.4, 0.4, TERMS))
    )
    watched = rng.uniform(0, 500, shape)
    lengths, ended = np.minimum(life, watched), life <= watched
    lengths = np.ceil(lengths) if in_days else lengths
    stops = lengths.cumsum(axis=1) + rng.integers(
        200 if "start" in roles else 1, size=(shape[0], 1)
    )
    columns = {
        "t": stops,
        "e": ended * rng.integers(1, 3 if "competing" in roles else 2, shape),
        "start": stops - lengths,
        "id": np.indices(shape)[0],
        "site": rng.integers(5, size=shape),
    }
    alive = ended.cumsum(axis=1) == ended
    table = pl.DataFrame(features[alive], FEATURES)
    return table.with_columns(**{name: values[alive] for name, values in columns.items()})


def cases(sizes):
    heart = real("heart").rename({"stop": "t", "event": "e"})
    yield "heart", heart, ["age", "year", "surgery", "transplant"], KINDS["Start and stop rows"]
    codes = pl.col("status").replace_strict({"alive": 0, "pcm": 1, "death": 2})
    table = mgus2().select("age", male=(pl.col("sex") == "M") * 1, t="months", e=codes)
    yield "mgus2", table, ["age", "male"], KINDS["Competing exits"]
    for kind, roles in KINDS.items():
        for n in sizes:
            yield kind, simulate(n, roles, kind != "Distinct times"), FEATURES, roles


def peer(frame, roles):
    """The event's coefficients. Like Tailgauge, it fits each competing exit as well."""
    if "subject" in roles:
        return CoxTimeVaryingFitter().fit(frame, "e", "start", "t", id_col="id").params_
    options = {"strata": roles.get("strata"), "entry_col": roles.get("start")}
    frames = [frame.assign(e=frame.e == code) for code in (1, *roles.get("competing", ()))]
    fits = [CoxPHFitter().fit(own, "t", "e", **options) for own in frames]
    return fits[0].params_


def measure(client, kind, table, features, roles):
    spec = {"dataset": client.upload(table), "duration": "t", "event": "e", "features": features}
    ours = median_seconds(lambda: client.run("survival-models", spec | roles), budget=0.5)
    here = median_seconds(lambda: fit_table(table, "t", "e", features, **roles), budget=0.2)
    terms = client.run("survival-models", spec | roles)["result"]["coefficients"]
    names = [*features, "t", "e", *(name for name in roles.values() if isinstance(name, str))]
    frame = pd.DataFrame({name: table[name].to_numpy() for name in names})
    started = time.perf_counter()
    coefficients = peer(frame, roles)
    if (theirs := time.perf_counter() - started) < 0.5:
        theirs = median_seconds(lambda: peer(frame, roles), budget=0.5)
    gap = abs([term["coefficient"]["estimate"] for term in terms] - coefficients.values).max()
    both = (f"{duration(own)}, {theirs / own:.1f}x" for own in (ours, here))
    return kind, f"{len(table):,}", duration(theirs), *both, gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 10_000, 100_000])
    sizes = parser.parse_args().sizes
    warnings.simplefilter("ignore")
    with Stack() as stack:
        print_table(
            f"Cox regression, on {TERMS} features where simulated; the target is 5x",
            ["Table", "Rows", "lifelines", "Through HTTP", "In process", "Largest gap in β"],
            (measure(stack.client, *case) for case in cases(sizes)),
        )


if __name__ == "__main__":
    main()
