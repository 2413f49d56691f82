import numpy as np
import polars as pl
import pytest

ERRORS = np.abs(np.random.default_rng(0).standard_t(5, size=(2, 5000)))


def ranked(client, first, second, **options):
    sources = [
        own if isinstance(own, dict) else {"values": own.tolist()} for own in (first, second)
    ]
    alternatives = [{"name": name, **own} for name, own in zip("ab", sources, strict=True)]
    result = client.run("rankings", {"alternatives": alternatives, "bootstrap": 400, **options})[
        "result"
    ]
    return result["alternatives"][1]["bootstrap"]["probability_riskiest"], result["paired"]


def test_a_model_that_is_worse_on_every_row_is_certainly_riskiest(client):
    assert ranked(client, ERRORS[0], 1.05 * ERRORS[0]) == (1, [["a", "b"]])
    chance, paired = ranked(client, ERRORS[0], 1.05 * ERRORS[0], paired=False)
    assert (chance < 0.9, paired) == (True, [])


def test_pairing_unrelated_values_changes_nothing(embedded):
    paired, apart = (ranked(embedded, *ERRORS, paired=own)[0] for own in (True, False))
    assert paired == pytest.approx(apart, abs=0.08)


def test_sorted_values_are_paired_only_as_columns_of_one_table(embedded):
    assert ranked(embedded, *np.sort(ERRORS))[1] == []
    table = pl.DataFrame({"a": ERRORS[0], "b": 1.05 * ERRORS[0]}).sort("a")
    columns = [{"dataset": embedded.upload(table), "column": "a"}] * 2
    assert ranked(embedded, columns[0], {**columns[1], "column": "b"}) == (1, [["a", "b"]])


def test_that_holds_where_the_tails_have_no_finite_sd(embedded):
    errors = np.abs(np.random.default_rng(0).standard_t(1.5, 5000))
    assert ranked(embedded, errors, 1.05 * errors)[0] == 1
    assert ranked(embedded, 1.05 * errors, errors)[0] == 0
