"""Assessments of predictions that the caller held out."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import log_loss

from app.risk.assessment.clusters import NO_VARIANCE
from app.risk.assessment.comparison import compare, paired_change
from app.risk.assessment.segments import weak_segments
from app.risk.core import Column, InputError
from tests.support.assessments import assess, retrained_pair, validation_from

PETS = ["cat", "dog", "fish"]


def assessed(table, predictions=("a",), **options):
    return assess(validation_from(table, predictions=list(predictions), **options))


def pets(n=600):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([0.2] * 3, size=n)
    actual = (rng.random((n, 1)) > (chances * 0.8 + 0.2 / 3).cumsum(axis=1)).sum(axis=1)
    return chances, actual, {"y": np.array(PETS)[actual], **dict(zip(PETS, chances.T, strict=True))}


def classes(*names):
    return [{"name": "v1", "classes": {name: name.lower() for name in names}}]


@pytest.mark.parametrize("freedom", [1, 3, 100])
def test_a_model_that_is_a_little_worse_on_every_row_is_certainly_worse(freedom):
    y, miss = np.random.default_rng(0).standard_t(freedom, size=(2, 5000))
    table = {"y": y, "a": y + miss, "b": y + 1.05 * miss, "c": y + miss, "d": y - 0.95 * miss}
    worse, same, better = assessed(table, "abcd").comparisons
    assert [each.probability_worse for each in (worse, same, better)] == [1, 0.5, 0]
    errors = np.abs([miss, 1.05 * miss])
    assert worse.excess.estimate == pytest.approx(
        np.diff((errors - worse.level).clip(0).mean(1))[0]
    )
    assert worse.excess.lower > 0 > better.excess.upper


def test_a_few_disasters_outweigh_a_small_gain_on_all_other_rows():
    y, miss = np.random.default_rng(1).normal(size=(2, 5000))
    other = np.where(np.arange(5000) < 15, 100, 0.97 * miss)
    (found,) = assessed({"y": y, "a": y + miss, "b": y + other}, "ab").comparisons
    assert found.exceedance_rate.estimate < 0
    assert found.probability_worse > 0.99


def test_more_errors_at_the_largest_possible_loss_are_worse():
    actual, row = np.array(["cat", "dog"] * 500), np.arange(1000)
    named = {f"{n} wrong": np.where(row < n, np.roll(actual, 1), actual) for n in (100, 200, 50)}
    result = assess(validation_from({"y": actual, **named}, predictions=[*named]))
    assert [each.probability_worse for each in result.comparisons] == [1, 0]
    assert result.comparisons[0].exceedance_rate.estimate == pytest.approx(0.1)


def test_a_far_worse_model_does_not_hide_the_difference_between_two_others():
    y, miss = np.random.default_rng(0).normal(size=(2, 1000))
    table = {"y": y, "a": y + miss, "b": y + 1.05 * miss, "c": y + 100 * miss}
    result = assess(validation_from(table, predictions=["a", "b", "c"]))
    assert [each.probability_worse for each in result.comparisons] == [1, 1]


def test_the_probability_is_that_of_the_exact_test_of_signs():
    differences = np.random.default_rng(2).standard_t(2, size=12) + 0.7
    exact = stats.permutation_test(
        [differences], np.sum, permutation_type="samples", alternative="greater"
    )
    _, chance = paired_change(differences, np.arange(12), NO_VARIANCE, 0.95, 0)
    assert chance == pytest.approx(1 - exact.pvalue, abs=0.015)


def test_equally_good_models_pass_also_where_rows_come_in_groups():
    rng, groups = np.random.default_rng(3), np.arange(400) // 10
    chances = []
    for _ in range(200):
        errors = np.abs(rng.standard_t(2, size=(2, 40))[:, groups] + rng.normal(size=400))
        excess = (errors - np.quantile(errors, 0.95)).clip(0)
        chances.append(paired_change(excess[1] - excess[0], groups, NO_VARIANCE, 0.95, 0)[1])
    assert np.mean(np.array(chances) > 0.95) <= 0.07


def test_equally_good_models_pass_also_where_each_training_has_its_own_luck():
    rng, rows = np.random.default_rng(4), np.arange(2000)
    found = [
        next(compare("ab", retrained_pair(2000, 0.3, 1, rng), rows, 0.95, 0)) for _ in range(60)
    ]
    # By the rows alone, a quarter would be called worse, and half of the intervals would miss.
    assert np.mean([each.probability_worse > 0.95 for each in found]) <= 0.1
    assert np.mean([each.mean_error.lower < 0 < each.mean_error.upper for each in found]) >= 0.88


def test_repeats_count_once_and_show_the_models_instability():
    rng = np.random.default_rng(4)
    y, miss = rng.normal(size=(2, 300))
    row = rng.permutation(np.repeat(np.arange(300), rng.integers(2, 9, size=300)))
    predicted = y[row] + miss[row] + 0.5 * rng.normal(size=len(row))
    result = assessed({"case": row + 1000, "y": y[row], "a": predicted}, row_ids="case")
    means = np.bincount(row, np.abs(predicted - y[row])) / np.bincount(row)
    assert (result.n_rows, result.rounds) == (300, 8)
    assert result.tail.n_effective <= 300
    assert result.mean_error.estimate == pytest.approx(means.mean())
    assert result.worst_rows[0].id == 1000 + means.argmax()
    assert result.root_causes.all_rows.instability == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("name", ["patient_id", "date"])
def test_rows_that_err_together_widen_the_intervals(name):
    rng, unit = np.random.default_rng(5), np.arange(2000) // 20
    y = rng.normal(size=2000)
    table = {name: unit, "y": y, "a": y + rng.normal(size=100)[unit] + rng.normal(0, 0.2, 2000)}
    found, naive = (assessed(table, split={"type": kind}) for kind in ("auto", "random"))
    assert found.n_rows == 2000
    assert np.ptp(found.mean_error.ends) > 3 * np.ptp(naive.mean_error.ends)


@pytest.mark.parametrize("named", [PETS, PETS[::-1], PETS[1:]])
def test_confident_mistakes_are_counted_by_class(named):
    chances, actual, table = pets()
    result = assessed(table, classes(*named), features=None if len(named) == 3 else ["cat"])
    assert result.mean_error.estimate == pytest.approx(log_loss(actual, chances), rel=1e-3)
    wrong = (chances.max(axis=1) >= 0.9) & (chances.argmax(axis=1) != actual)
    found = result.confident_mistakes
    for rate, own in [
        (found.rate, wrong),
        *((each.rate, wrong[actual == code]) for code, each in enumerate(found.by_class)),
    ]:
        exact = stats.binomtest(own.sum(), len(own)).proportion_ci()
        assert rate.ends == pytest.approx((own.mean(), *exact))


def test_no_confident_mistake_still_has_an_upper_end():
    y = np.arange(300) % 2
    found = assessed({"y": y, "a": np.where(y, 0.8, 0.3)}).confident_mistakes
    assert found.rate.ends == pytest.approx((0, 0, 1 - 0.025 ** (1 / 300)))


@pytest.mark.parametrize("labels", [[0, 1], [0.0, 1.0], [False, True], ["no", "yes"]])
def test_one_column_is_the_probability_of_the_class_that_means_yes(labels):
    rng = np.random.default_rng(6)
    chance = rng.random(200)
    y = (rng.random(200) < chance).astype(int)
    table = {"y": [labels[each] for each in y], "a": chance, "b": 1 - chance}
    result = assessed(table, ["a", {"name": "b", "classes": {"0": "b"}}])
    assert result.mean_error.estimate == pytest.approx(log_loss(y, chance))
    assert result.comparisons[0].mean_error.estimate == pytest.approx(0, abs=1e-12)


def test_a_model_that_names_a_class_is_sure_of_it():
    chances, actual, table = pets()
    result = assessed({"y": table["y"], "a": np.array(PETS)[chances.argmax(axis=1)]})
    assert result.confident_mistakes.n_mistakes == np.sum(chances.argmax(axis=1) != actual)


@pytest.mark.parametrize(
    ("change", "options", "code"),
    [
        ({}, {"predictions": ["cat"]}, "classes_needed"),
        ({}, {"predictions": classes("cat")}, "classes_needed"),
        ({}, {"predictions": classes("Cat", "dog", "fish")}, "classes_needed"),
        ({"cat": np.full(600, 40.0)}, {}, "invalid_probabilities"),
        ({"cat": np.zeros(600)}, {}, "invalid_probabilities"),
        ({"cat": np.append(np.nan, np.ones(599))}, {}, "missing_prediction"),
        ({"a": ["cow"] * 600}, {"predictions": ["a"]}, "unknown_class"),
        ({"a": np.arange(600) // 2}, {"row_ids": "a"}, "conflicting_targets"),
        ({}, {"loss": "absolute"}, "wrong_loss"),
    ],
)
def test_predictions_that_could_be_misread_are_refused(change, options, code):
    with pytest.raises(InputError) as refusal:
        assessed(pets()[2] | change, **{"predictions": classes(*PETS), **options})
    assert refusal.value.code == code


def test_a_weak_spot_that_neither_feature_shows_alone_is_found():
    rng, n = np.random.default_rng(7), 6000
    x, site = rng.uniform(size=(6, n)), rng.integers(2, size=n)
    is_weak = (x[0] > 0.5) == site
    extreme = rng.random(n) < np.where(is_weak, 0.09, 0.01)
    features = [Column(f"x{at}", own) for at, own in enumerate(x)]
    features.append(Column("site", site.astype(float), ["north", "south"]))
    found = weak_segments(features, np.arange(n), extreme, 1)
    assert {(each.feature, each.second.category) for each in found} == {
        ("x0", "north"),
        ("x0", "south"),
    }
    (south,) = (each for each in found if each.second.category == "south")
    inside = (x[0] >= south.lower) & (site == 1)
    assert south.lower == pytest.approx(0.5, abs=0.03)
    assert (south.n_rows, south.n_extreme) == (inside.sum(), extreme[inside].sum())


@pytest.mark.parametrize("is_joint", [True, False])
def test_a_second_feature_is_named_only_where_it_matters(is_joint):
    rng, n = np.random.default_rng(8), 6000
    x = rng.uniform(size=(6, n))
    is_weak = (x[0] > 0.7) & (x[1] < (0.3 if is_joint else 1))
    extreme = rng.random(n) < np.where(is_weak, 0.3, 0.02)
    features = [Column(f"x{at}", own) for at, own in enumerate(x)]
    (found,) = weak_segments(features, np.arange(n), extreme, 1)
    assert (found.feature, found.second and found.second.feature) == (
        "x0",
        "x1" if is_joint else None,
    )


@pytest.mark.parametrize(("n_wrong", "outcome"), [(0, "pass"), (8, "inconclusive"), (30, "fail")])
def test_errors_without_a_tail_are_gated_by_their_count(n_wrong, outcome):
    actual = np.array(["cat", "dog"] * 500)
    named = np.where(np.arange(1000) < n_wrong, np.roll(actual, 1), actual)
    validation = validation_from({"y": actual, "v1": named}, predictions=["v1"])
    result = assess(validation, limit={"tolerance": 1, "period": 100})
    exact = stats.binomtest(n_wrong, 1000).proportion_ci()
    assert (result.tail, result.gate.outcome) == (None, outcome)
    assert result.gate.probability.ends == pytest.approx((n_wrong / 1000, *exact))


def test_an_open_gate_asks_for_as_many_more_rows_as_err_together():
    y, miss = np.random.default_rng(0).normal(size=(2, 300))

    def needed(copies, **options):
        table = {"y": y, "v1": y + miss, "case": np.arange(300)}
        table = {name: np.repeat(own, copies) for name, own in table.items()}
        validation = validation_from(table, predictions=["v1"], **options)
        return assess(validation, limit={"tolerance": 10, "period": 20_000}).gate.values_needed

    assert needed(10, row_ids="case") == pytest.approx(needed(1), rel=0.1)
    grouped = needed(10, split={"type": "grouped", "column": "case"})
    # Even with no exceedance it takes −log(0.025) periods of independent values, each ten rows.
    assert 0.9 < grouped / (10 * 3.69 * 20_000) < 4
