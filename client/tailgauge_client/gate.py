"""Turn the gate of an assessment or a tail fit into an exit status and a Markdown summary.

The status is 0 for a pass, 1 for a fail, 3 if the data cannot tell, and 2 for any other trouble.
TAILGAUGE_URL and TAILGAUGE_KEY say where the service is.
"""

import argparse
import math
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tailgauge_client import models
from tailgauge_client.client import Client
from tailgauge_client.errors import TailgaugeError
from tailgauge_client.jobs import Job

_STATUS_WORST_FIRST = {"fail": 1, "inconclusive": 3, "pass": 0}
_TROUBLE = 2


class Check(NamedTuple):
    subject: str
    demand: str
    outcome: str
    evidence: str


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with Client() as tg:
            job = tg.job(options.job).wait(options.timeout)
        found = checks(job, options.model)
    except (TailgaugeError, TimeoutError) as error:
        print(f"tailgauge-gate: {error}", file=sys.stderr)
        return _TROUBLE
    outcome = min((check.outcome for check in found), key=[*_STATUS_WORST_FIRST].index)
    print(_summary(job, outcome, found))
    is_let_through = outcome == "inconclusive" and options.allow_inconclusive
    return 0 if is_let_through else _STATUS_WORST_FIRST[outcome]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tailgauge-gate", description=__doc__)
    parser.add_argument("job", help="its id")
    parser.add_argument("--model", help="judge only this one of an assessment's models")
    parser.add_argument("--allow-inconclusive", action="store_true", help="exit with 0 for 3")
    parser.add_argument("--timeout", type=float, default=math.inf, help="in seconds")
    return parser


def checks(job: Job[Any], model: str | None = None) -> list[Check]:
    """Each model must keep to the limit, and have no clearly worse tail than the first."""
    result, found = job.result, []
    if isinstance(result, models.TailFit) and result.gate:
        found = [_against_limit(job.name or "values", result.gate, job.spec, "values")]
    elif isinstance(result, models.Assessment):
        assessed: Sequence[Any] = result.models or [result]
        if model not in (None, *(names := [each.name for each in assessed])):
            raise TailgaugeError("unknown_model", f"There is no {model!r}; choose from {names}.")
        found = [_against_limit(it.name, it.gate, job.spec, "rows") for it in assessed if it.gate]
        found += _against_first(result)
    if found := [check for check in found if model in (None, check.subject)]:
        return found
    detail = "Give an assessment or a tail fit a `limit`, or compare a model with an earlier one."
    raise TailgaugeError("no_gate", f"Job {job.id} has nothing to judge. {detail}")


def _against_limit(subject: str, gate: models.Gate, spec: dict[str, Any], noun: str) -> Check:
    chance, side = gate.probability, "Below" if spec.get("tail") == "lower" else "Above"
    demand = f"{side} {spec['limit']['tolerance']:g} in at most {_one_in(gate.allowed_probability)}"
    evidence = f"{_one_in(chance.estimate)} ({_one_in(chance.lower)} to {_one_in(chance.upper)})"
    if gate.values_needed:
        evidence += f"; about {_rough(gate.values_needed)} {noun} would settle it"
    return Check(subject, demand, gate.outcome, evidence)


def _against_first(result: models.Assessment) -> Iterator[Check]:
    for other in result.comparisons:
        # Results of version 0.1.0 have none.
        if (chance := other.probability_worse) is not None:
            outcome = "fail" if chance > result.confidence else "pass"
            evidence = f"Worse with probability {chance:.1%}"
            yield Check(other.name, f"No worse a tail than {result.name}", outcome, evidence)


def _one_in(chance: float | None) -> str:
    if chance is None:
        return "unknown"
    if chance > 0.1 or chance == 0:
        return f"{chance:.0%}"
    return f"1 in {_rough(1 / chance)}" if chance > 1e-9 else "under 1 in a billion"


def _rough(count: float) -> str:
    return f"{float(f'{count:.3g}'):,.0f}"


def _summary(job: Job[Any], outcome: str, found: Sequence[Check]) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    return "\n".join(
        [
            f"## {_escaped(job.name or 'Tail risk gate')}: {outcome}\n",
            line(["Of", "Demand", "Outcome", "Evidence"]),
            "|---|---|---|---|",
            *map(line, found),
            "",
            *(f"- {_escaped(notice.message)}" for notice in job.warnings),
            f"- The whole report is at `{job.links['report']}`.",
        ]
    )


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", " ".join(text.split()))
