"""The time of a whole simulation through HTTP, for models that themselves take almost none."""

import json
import os
import re
import subprocess
import tempfile

import openturns as ot

from benchmarks.common import duration, median_seconds, print_table
from benchmarks.simulations_rare import PEERS, peer
from tests.support.mock_server import mock_server
from tests.support.simulations import CASES, MEASURES, RARE_LEVELS, case, inputs
from tests.support.stack import ROOT, Stack


def add_up(request):
    outputs = [sum(point) for point in json.loads(request.body)["points"]]
    return 200, json.dumps({"outputs": outputs}).encode()


def runs(url):
    total = " + ".join(f"x{number}" for number in range(1, 201))
    yield "2 inputs, 2,000 calls", {**CASES["sum"], "budget": 2000}
    yield "2 inputs, 22,000 calls", CASES["sum"]
    yield "2 inputs, 220,000 calls", {**CASES["sum"], "budget": 220_000}
    yield (
        "2 inputs, 22,000 calls over HTTP",
        {**CASES["sum"], "model": {"type": "http", "url": url}},
    )
    yield "2 inputs, 22,000 calls, tilted_mcmc", {**CASES["sum"], "method": "tilted_mcmc"}
    yield "2 inputs, 22,000 calls, crude", {**CASES["sum"], "method": "crude"}
    yield "50 inputs, 22,000 calls", CASES["lognormal50"]
    yield "200 inputs, 22,000 calls", case(inputs(200), total)
    yield "200 lognormal inputs, 22,000 calls", case(inputs(200, "lognormal"), total)
    yield "200 gamma inputs, 22,000 calls", case(inputs(200, "gamma", shape=2), total)


def worked_example(url):
    page = (ROOT / "docs/claims-to-capital.md").read_text()
    script = "\n".join(re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    with tempfile.TemporaryDirectory() as folder:
        command, environment = ["bash", "-euc", script], {**os.environ, "URL": url}
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def main():
    ot.Log.Show(ot.Log.NONE)
    with Stack(allowed_hosts="127.0.0.1", concurrency=1) as stack, mock_server(add_up) as server:
        client = stack.client

        def timed(call):
            return duration(median_seconds(call, at_least=2, budget=0.5))

        def simulated(spec):
            return timed(lambda: client.run("simulations", {"measures": MEASURES, **spec}))

        def rows():
            for title, spec in runs(server.url):
                yield title, simulated(spec), "1.5 s" if title.startswith("200") else "about 1 s"
            yield "From claims to capital", timed(lambda: worked_example(stack.url)), "5 s"
            report = client.run("simulations", CASES["sum"])["links"]["report"]
            yield "The report", timed(lambda: client.get(report)), "under 1 s"
            measures = [{"type": "exceedance_probability", "level": RARE_LEVELS["alm"]}]
            yield "alm at 1e-5", simulated({**CASES["alm"], "measures": measures}), "about 1 s"
            for method in ("subset sampling", "cross-entropy"):
                seconds = timed(lambda make=PEERS[method]: peer(make)("alm", 0))
                yield f"alm at 1e-5, OpenTURNS {method}, in process", seconds, ""

        print_table("Simulations through HTTP", ["Run", "Time", "Target"], rows())


if __name__ == "__main__":
    main()
