"""Compiled code gives the same digits however it was come by, and is never out of date."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from app.risk.core import kernel
from app.risk.core.kernel_cache import _digest, _ingredients

ROOT = Path(__file__).parents[2]

TERMS = """
import numpy as np
from app.risk.core import kernel
WEIGHTS = np.array([1.0, {weight}])

@kernel
def total(values):
    logs, product = 0.0, 1.0
    for index in range(len(values)):
        product *= 1 + values[index] / {divisor}
        logs += values[index] / (1 + values[index])
    return logs + np.log(product) * WEIGHTS[1]
"""
OUTER = """
from app.risk.core import kernel
from maths import terms

@kernel
def twice(values):
    return terms.total(values) + terms.total(values[1:])
"""
MAIN = """
import json, numpy as np
from maths.outer import twice
samples = [np.random.default_rng(n).pareto(3, n) for n in range(40, 200)]
print(json.dumps([[twice(sample) for sample in samples], sum(twice.stats.cache_hits.values())]))
"""


def test_a_cold_start_a_warm_one_and_an_upgrade_over_the_old_cache(tmp_path):
    (tmp_path / "maths").mkdir()
    (tmp_path / "maths/outer.py").write_text(OUTER)

    def start(**terms):
        (tmp_path / "maths/terms.py").write_text(TERMS.format(**terms))
        environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-B", "-c", MAIN]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    (cold, hits), warm = start(weight=1, divisor=3), start(weight=1, divisor=3)
    assert hits == 0 and warm == [cold, 1]

    upgraded, hits = start(weight=0, divisor=3)
    sample = np.random.default_rng(40).pareto(3, 40)
    ratios = sample / (1 + sample)
    assert hits == 0 and upgraded[0] == pytest.approx(ratios.sum() + ratios[1:].sum())
    assert len(list(tmp_path.rglob("*.nbc"))) == 2, "the old code is deleted"


LIMIT, TABLE, UNUSED = 2.0, np.arange(2000.0), 1


@kernel
def inner(x):
    return min(x, LIMIT) + TABLE[1000]


@kernel
def outer(x):
    return sum([inner(x) for _ in range(2)])


@pytest.mark.parametrize(
    ("name", "value", "matters"),
    [
        ("LIMIT", 2.0000000000000004, True),
        ("TABLE", np.where(TABLE == 1000, 0, TABLE), True),
        ("inner", kernel(lambda x: x), True),
        ("UNUSED", 2, False),
    ],
)
def test_a_kernel_is_compiled_again_only_when_what_it_reads_changes(
    monkeypatch, name, value, matters
):
    before = _digest(*_ingredients(outer, set()))
    monkeypatch.setitem(globals(), name, value)
    assert (_digest(*_ingredients(outer, set())) != before) == matters


def test_no_kernel_may_reorder_its_arithmetic():
    sources = (ROOT / "app").rglob("*.py")
    assert not [path for path in sources if "fastmath=" in path.read_text()]
