"""Every number here was printed by R's `survival` 3.5-3, for the call in the test's docstring.

A chance is one minus `survfit(fit, newdata, conf.type = "log-log")`, and the p-values of drift
are `cox.zph(fit, terms = FALSE)`.
"""

import numpy as np
import pytest

from app.risk.survival import predict
from tests.support.lifetimes import fit_table, mgus2, real


def close(values):
    return pytest.approx(values, rel=2e-5, abs=1e-6)


def assert_terms(terms, coefficients, errors):
    assert [term.coefficient.estimate for term in terms] == close(coefficients)
    assert [term.standard_error for term in terms] == close(errors)


def assert_checks(model, log_likelihood, concordance, drifts):
    assert [model.log_likelihood, model.concordance] == close([log_likelihood, concordance])
    assert [own.proportionality_p_value for own in (*model.coefficients, model)] == close(drifts)


def chances(fitted, rows, horizons, stratum=0):
    strata = np.full(len(rows), stratum)
    return predict(*fitted, np.array(rows, float).T, strata, np.array(horizons, float), 0)[1]


def test_start_and_stop_rows():
    """coxph(Surv(start, stop, event) ~ age + year + surgery + transplant, heart)"""
    features = ["age", "year", "surgery", "transplant"]
    model, _ = fitted = fit_table(real("heart"), "stop", "event", features, start="start")
    assert_terms(
        model.coefficients,
        [0.027166641, -0.14634635, -0.63720989, -0.010250772],
        [0.013714115, 0.07046798, 0.367226, 0.3137548],
    )
    drifts = [0.35182198, 0.19015524, 0.75497835, 0.65236265, 0.48197997]
    assert_checks(model, -290.56562, 0.63576012, drifts)
    assert chances(fitted, [[0, 3, 0, 1]], [30, 365]).ravel() == close(
        [0.24971846, 0.13900203, 0.42393789, 0.75426249, 0.63175116, 0.86078933]
    )
    curve = model.curves[0]
    last = [curve.survival[-1], curve.lower[-1], curve.upper[-1]]
    assert last == close([0.15191212, 0.071317134, 0.26058595])


def test_strata():
    """coxph(Surv(start, stop, event) ~ age + year + transplant + strata(surgery), heart)"""
    roles = {"start": "start", "subject": "id", "strata": "surgery"}
    fitted = fit_table(real("heart"), "stop", "event", ["age", "year", "transplant"], **roles)
    model, _ = fitted
    assert_terms(
        model.coefficients,
        [0.026813521, -0.14924323, -0.021780251],
        [0.013666156, 0.070099328, 0.31587731],
    )
    assert_checks(model, -265.31513, 0.60559647, [0.37024229, 0.23459183, 0.58274538, 0.36940608])
    found = chances(fitted, [[0, 3, 1]], [365], stratum=1)
    assert found.ravel() == close([0.43564643, 0.21770634, 0.7362979])
    assert (model.n_subjects, [own.name for own in model.strata]) == (103, ["0", "1"])


def test_competing_exits():
    """coxph(Surv(months, status == exit) ~ age + sex) for each exit, on mgus2

    The first chances are summed in R from the `cumhaz` of those two fits. The second are the
    `pstate` of coxph(Surv(months, status) ~ age + sex, id = id), which in this version always has
    Breslow's ties. The curve is survfit(Surv(months, status) ~ 1).
    """
    exits = {"event_value": "pcm", "competing": ["death"]}
    model, _ = fitted = fit_table(mgus2(), "months", "status", ["age", "sex"], **exits)
    assert_terms(
        [*model.coefficients, *model.competing[0].coefficients],
        [0.01303857, -0.025137789, 0.064823664, 0.39322586],
        [0.0082586859, 0.18845585, 0.0036202756, 0.069698105],
    )
    found = chances(fitted, [[60, 0], [80, 1]], [60, 120, 240])[..., 0].ravel()
    assert found == close(
        [0.034883897, 0.074692698, 0.14306209, 0.032456234, 0.052290344, 0.062376305]
    )
    breslows = [0.034875672, 0.074662017, 0.14305625, 0.03254269, 0.052524821, 0.062805729]
    assert found == pytest.approx(breslows, abs=5e-4)
    curve, left = model.curves[0], 1 - 0.16129168
    lower = left ** np.exp(1.959964 * 0.028287889 / left / -np.log(left))
    assert [curve.survival[-1], curve.lower[-1]] == close([left, lower])


def test_recurrent_events():
    """coxph(Surv(tstart, tstop, status) ~ treat + age, cgd, id = id)"""
    roles = {"start": "tstart", "subject": "id"}
    model, _ = fit_table(real("cgd"), "tstop", "status", ["treat", "age"], **roles)
    assert_terms(model.coefficients, [-1.1200824, -0.030548597], [0.30993094, 0.014447423])
    assert_checks(model, -329.19519, 0.66493216, [0.51473322, 0.94686964, 0.80483511])
    assert model.p_value == pytest.approx(0.0002460818, rel=1e-3)


def test_two_lifetimes_for_each_subject():
    """coxph(Surv(time, status) ~ trt + risk, diabetic, cluster = id)"""
    model, _ = fit_table(real("diabetic"), "time", "status", ["trt", "risk"], subject="id")
    assert_terms(model.coefficients, [-0.77792395, 0.14600422], [0.14975465, 0.059127172])
    assert "several_lifetimes" in [warning.code for warning in model.warnings]
