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
    assert (chance < 0.99, paired) == (True, [])


def test_unrelated_values_are_paired_only_on_request_which_changes_little(embedded):
    paired, apart = (ranked(embedded, *ERRORS, paired=own) for own in (True, "auto"))
    assert (paired[1], apart[1]) == ([["a", "b"]], [])
    assert paired[0] == pytest.approx(apart[0], abs=0.1)


def test_sorted_values_are_paired_only_as_columns_of_one_table(embedded):
    assert ranked(embedded, *np.sort(ERRORS))[1] == []
    table = pl.DataFrame({"a": ERRORS[0], "b": 1.05 * ERRORS[0]}).sort("a")
    columns = [{"dataset": embedded.upload(table), "column": "a"}] * 2
    assert ranked(embedded, columns[0], {**columns[1], "column": "b"}) == (1, [["a", "b"]])


@pytest.mark.parametrize(("freedom", "measure"), [(1.5, "mean_sd"), (0.6, "mean_var")])
def test_that_holds_where_the_scores_are_infinite(embedded, freedom, measure):
    errors = np.abs(np.random.default_rng(0).standard_t(freedom, 5000))
    assert ranked(embedded, errors, 1.05 * errors, measure=measure)[0] == 1
    assert ranked(embedded, 1.05 * errors, errors, measure=measure)[0] == 0
