import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.risk.core import InputError
from app.risk.sampling.formula import Formula

NAMES = ["x", "y"]
POINTS = np.array([[2.0, -3.0], [0.0, 0.5], [1e300, -1e-320]])


def at_first_point(expression):
    return Formula(expression, NAMES)(POINTS)[0]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("x - y - 1", 4),
        ("-x**2 + 2**3**2", 508),
        ("y % x + y // x", -1),
        ("(x > 1) + (x > 0) - (y > 0)", 2),
        ("-(x == 2)", -1),
        ("y < 0 < x <= 2", 1),
        ("y < x < 0", 0),
        ("(x and y) + (0 or y) + (not x)", 2),
        ("x if y > 0 else\n  y", -3),
        ("max(x, y, 7) + min(x, y) + clip(x, 0, 1)", 5),
        ("where(y > 0, log(y), 0)", 0),
        ("sin(pi / x) + log(e) + normal_cdf(0)", 2.5),
    ],
)
def test_arithmetic(expression, value):
    assert at_first_point(expression) == pytest.approx(value)


@pytest.mark.parametrize(
    "expression",
    ["sqrt(y) > 1", "max(log(y), 0)", "not sqrt(y)", "where(sqrt(y), 1, 2)", "1/0", "9**9**9**9"],
)
def test_a_failure_is_never_turned_into_a_number(expression):
    assert not math.isfinite(at_first_point(expression))


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("x ^ 2", r"\*\*"),
        ("x # + y", "remove"),
        ("", "syntax"),
        ("z", "not the name"),
        ("open(x)", "no function"),
        ("max(x)", "two or more"),
        ("exp(x, y)", "takes 1"),
        ("x.real", "not allowed"),
        ("[x for x in y]", "not allowed"),
        ("(lambda: 1)()", "not allowed"),
        ("max(*x, y)", "not allowed"),
        ("x << 2", "not allowed"),
        ("1j", "not allowed"),
        ("9" * 400, "too large"),
        ("(" * 5000 + "x" + ")" * 5000, "nested"),
        ("-" * 19_000 + "x", "nested"),
        (f"max({'x,' * 6000})", "terms"),
        ("x" * 20_001, "characters"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_the_cause(expression, reason):
    with pytest.raises(InputError, match=reason):
        Formula(expression, NAMES)


def test_a_long_sum():
    assert at_first_point(" + ".join(["x"] * 1000)) == 2000


TOKENS = (
    "x y z pi 0 1 2.5 1e308 1e999 0x1f 1_0 1j True None ... + - * / // % ** @ ~ & | << < <= == "
    "!= = := ( ( ) ) [ ] { } , . : ; and or not if else in is for lambda await yield max log "
    "clip where __import__ ' \" # \\ \n \0 \ud800 ｘ 损"
)


@settings(max_examples=200)
@given(st.text() | st.lists(st.sampled_from([" ", *TOKENS.split(" ")]), max_size=12).map("".join))
@pytest.mark.filterwarnings("ignore:invalid .* literal")
def test_any_text_is_refused_or_gives_one_number_per_point(text):
    with contextlib.suppress(InputError):
        assert Formula(text, NAMES)(POINTS).shape == (3,)


def _combined(operands):
    rules = {
        "({} + {})": lambda a, b: a + b,
        "({} - {})": lambda a, b: a - b,
        "({} * {})": lambda a, b: a * b,
        "({} < {})": lambda a, b: float(a < b),
        "max({}, -{})": lambda a, b: max(a, -b),
        "atan2({}, 1 + abs({}))": lambda a, b: math.atan2(a, 1 + abs(b)),
    }
    return st.builds(
        lambda form, a, b: (form.format(a[0], b[0]), rules[form](a[1], b[1])),
        st.sampled_from(list(rules)),
        operands,
        operands,
    )


@given(st.recursive(st.sampled_from([("x", 2.0), ("y", -3.0), ("0.25", 0.25)]), _combined))
def test_random_formulas_agree_with_plain_arithmetic(formula):
    text, value = formula
    assert at_first_point(text) == pytest.approx(value)
