import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.outliers_influence import variance_inflation_factor

from app.risk.core import InputError
from app.risk.credit.copies import without_copies
from app.risk.credit.fitting import fit_card
from app.risk.credit.logistic import Design, minimise_quadratic
from app.risk.credit.mixtures import updated_hedge
from app.risk.credit.options import CardOptions
from app.risk.credit.scoring import Scores
from app.risk.credit.training import stratified_folds
from tests.support.loans import (
    DIRECTIONS,
    MIXTURES,
    MODELS,
    SUBSCALES,
    codes,
    developed,
    fitted,
    grouped,
    real_sample,
    sample_of,
    scored,
    simulated,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SAMPLE, TRUTH = simulated()
VARIANTS = [{"model": model} for model in MODELS] + [
    {"subscales": SUBSCALES, "mixture": mixture} for mixture in MIXTURES
]


@pytest.fixture(scope="module", params=VARIANTS, ids=[*MODELS, *MIXTURES])
def card(request):
    return fitted(SAMPLE, monotone=DIRECTIONS, **request.param)


def test_the_design_acts_as_the_matrix_it_never_builds():
    rng = np.random.default_rng(0)
    bases = [rng.normal(size=(4, 3)), rng.normal(size=(6, 2))]
    bins = [rng.integers(len(basis), size=50) for basis in bases]
    plain, weights, sizes = rng.normal(size=50), rng.random(50), rng.normal(size=7)
    matrix = np.column_stack([np.ones(50), plain, bases[0][bins[0]], bases[1][bins[1]]])
    design = Design(50, [plain], bins, bases)
    assert design.times(sizes) == pytest.approx(matrix @ sizes)
    assert design.transposed_times(weights) == pytest.approx(weights @ matrix)
    assert design.gram(weights) == pytest.approx(matrix.T * weights @ matrix)


@given(st.integers(0, 2**32))
def test_a_bounded_minimum_meets_the_kkt_conditions(seed):
    rng = np.random.default_rng(seed)
    root, pull, bounded = rng.normal(size=(12, 8)), rng.normal(size=8), rng.random(8) < 0.6
    solution = minimise_quadratic(root.T @ root, pull, bounded)
    slope = root.T @ root @ solution - pull
    assert min(solution[bounded].min(initial=0), slope.min()) > -1e-9
    assert slope * solution == pytest.approx(0, abs=1e-9)


def test_the_woe_regression_matches_statsmodels():
    card = fitted(SAMPLE, model="woe", selection="none")
    scores = Scores(card, SAMPLE.columns)
    woe = [
        np.take([b.woe for b in f.bins], own)
        for f, own in zip(card.features, scores.codes, strict=True)
    ]
    design = sm.add_constant(np.transpose(woe))
    reference = sm.Logit(1 - SAMPLE.bad, design).fit(disp=0)
    assert scores.probability == pytest.approx(1 - reference.predict(), abs=1e-6)
    for at, feature in enumerate(card.features, 1):
        own = feature.coefficient
        expected = reference.params[at], reference.bse[at], variance_inflation_factor(design, at)
        assert (own.value.estimate, own.standard_error, own.vif) == pytest.approx(expected, 1e-4)
        assert own.p_value == pytest.approx(reference.pvalues[at], 1e-2)


def test_nnlr_matches_statsmodels_with_weights():
    weights = np.random.default_rng(0).integers(1, 4, len(SAMPLE))
    inputs = {name: SAMPLE.columns[name].values for name in ("debt", "late")}
    sample = sample_of(SAMPLE.bad, weights, **inputs)
    design = sm.add_constant(np.transpose(list(inputs.values())))
    reference = sm.GLM(SAMPLE.bad, design, sm.families.Binomial(), freq_weights=weights).fit()
    scores = Scores(fitted(sample, model="nnlr", penalty=0), sample.columns)
    assert scores.probability == pytest.approx(reference.predict(), abs=1e-6)


@pytest.mark.parametrize("selection", ["iv", "lasso"])
def test_selection_drops_noise(selection):
    noise = np.random.default_rng(1).standard_normal((10, len(SAMPLE)))
    sample = sample_of(
        SAMPLE.bad,
        debt=SAMPLE.columns["debt"].values,
        **dict(zip("abcdefghij", noise, strict=True)),
    )
    debt, *others = fitted(sample, model="woe", selection=selection).features
    assert debt.used and sum(feature.used for feature in others) <= 2


def test_scores_come_close_to_the_truth(card):
    fresh, truth = simulated(20_000, seed=1)
    found = roc_auc_score(fresh.bad, Scores(card, fresh.columns).probability)
    is_hedge = card.mixture and card.mixture.kind == "hedge"
    assert found > roc_auc_score(fresh.bad, truth) - (0.1 if is_hedge else 0.015)


def test_contributions_sum_exactly_and_rows_score_alike_alone(card):
    scores = Scores(card, SAMPLE.columns)
    assert scores.base + sum(scores.contributions) == pytest.approx(scores.probability, abs=1e-14)
    linear = scores.linear_base + sum(scores.linear_contributions)
    assert linear == pytest.approx(scores.raw, abs=1e-12)
    assert (scores.contributions * scores.feature_points() <= 0).all()
    assert scores.points == pytest.approx(
        600 - 20 * (logit(scores.probability) + np.log(50)) / np.log(2)
    )
    for row in range(5):
        alone = Scores(card, SAMPLE.take([row]).columns)
        assert (alone.probability[0], alone.raw[0]) == (scores.probability[row], scores.raw[row])


def test_reasons_are_the_largest_contributions(card):
    scores = Scores(card, SAMPLE.columns)
    reasons = scores.reasons(2)
    largest = -np.sort(-scores.contributions, axis=0)[:2].T
    assert np.where(reasons.ids < 0, 0, reasons.effects) == pytest.approx(
        largest.clip(0), abs=1e-11
    )


def test_an_unseen_value_is_flagged_and_scored_cautiously(card):
    rows = {"income": [0] * 5, "debt": [0] * 5, "late": [0] * 5}
    scores = scored(card, home=["own", "rent", "other", "boat", None], **rows)
    assert scores.probability[3] == scores.probability[4] == scores.probability[:3].max()
    assert scores.unseen["home"].tolist() == [False, False, False, True, True]


@pytest.mark.parametrize("variant", VARIANTS, ids=[*MODELS, *MIXTURES])
def test_a_direction_holds_even_against_the_data(variant):
    rng = np.random.default_rng(2)
    income = rng.standard_normal(800)
    bad = rng.random(800) < 0.15 + 0.5 * (np.abs(income) > 1)
    sample = sample_of(
        bad,
        income=income,
        debt=income + rng.random(800),
        late=bad * rng.poisson(1, 800),
        home=["a"] * 800,
    )
    directions = {"income": "increasing", "debt": "decreasing", "late": "decreasing"}
    card = fitted(sample, monotone=directions, cuts={"debt": [-1, 0, 1, 2]}, **variant)
    still = {name: [0] * 99 for name in directions} | {"home": ["a"] * 99}
    for name, direction in directions.items():
        points = scored(card, **still | {name: np.linspace(-5, 5, 99)}).points
        assert (np.diff(points) * (1 if direction == "decreasing" else -1) >= 0).all()


@pytest.mark.parametrize("class_weight", [1, "balanced"])
@pytest.mark.parametrize("model", MODELS)
def test_a_low_default_portfolio_keeps_its_rate(model, class_weight):
    sample, _ = simulated(6000, level=-4.4)
    card = fitted(sample, model=model, class_weight=class_weight)
    scores = Scores(card, sample.columns)
    assert 0.025 < sample.bad_rate < 0.035
    assert scores.probability.min() > 0
    assert scores.probability.mean() == pytest.approx(sample.bad_rate, rel=0.02)
    assert card.line.kind == "fitted"
    assert card.line.clipped_share == pytest.approx((scores.raw < 0).mean())


def test_the_standard_line_is_the_published_one():
    scores = Scores(fitted(SAMPLE, linearise={"line": "standard", "epsilon": 0.01}), SAMPLE.columns)
    expected = 0.5 + logit(scores.probability) / (2 * 2.5997)
    assert scores.linearised == pytest.approx(expected.clip(0.01, 0.99))


def test_hedge_follows_the_row_by_row_update_and_carries_on():
    options = {"subscales": SUBSCALES, "mixture": "hedge"}
    card = fitted(SAMPLE, hedge={"weights": {"means": 1, "conduct": 3}}, **options)
    later, _ = simulated(500, seed=3)
    weights = np.array([0.25, 0.75])
    for sample, own in ((SAMPLE, card), (later, updated_hedge(card, later, None))):
        for risks, bad in zip(Scores(card, sample.columns).risks.T, sample.bad, strict=True):
            weights *= np.where(bad, risks, 1 - risks) ** np.sqrt(8 * np.log(2) / len(sample))
            weights /= weights.sum()
        assert own.mixture.weights == pytest.approx(weights)


def test_merging_shortens_the_table_at_little_cost_on_real_data():
    sample, found = real_sample("modeldata", "credit_data", "Status", "bad"), []
    for held in stratified_folds(sample.bad, 4, np.random.default_rng(0)):
        for simplify in ("auto", 0):
            card, test = fitted(sample.take(~held), simplify=simplify), sample.take(held)
            auc = roc_auc_score(test.bad, Scores(card, test.columns).probability)
            found.append([sum(len(f.bins) for f in card.features if f.used), auc])
    short, full = np.mean(found[::2], axis=0), np.mean(found[1::2], axis=0)
    assert short[0] < 65 < 120 < full[0]
    assert short[1] > max(0.83, full[1] - 0.006)


def test_rare_categories_share_a_bin():
    sample = grouped([100, 100, 1, 2], [10, 50, 1, 0], x=["a", "b", "c", "d"])
    assert ["c", "d"] in fitted(sample, penalty=0).features[0].binning.groups


def test_the_holdout_is_stratified_and_challengers_share_folds():
    sample, _ = simulated(400)
    names = ["lda", "gradient_boosting", "random_forest"]
    scorecard = developed(sample, challengers=names)
    assert scorecard.holdout.n_bad == round(0.3 * sample.bad.sum())
    assert [rival.model for rival in scorecard.challengers] == ["additive", *names]
    assert all(0.65 < rival.auc < 0.85 for rival in scorecard.challengers)


def test_leakage_and_overfitting_are_named():
    rng = np.random.default_rng(0)
    bad = rng.random(300) < 0.3
    assert "possible_leakage" in codes(developed(sample_of(bad, x=bad + rng.random(300))))
    noise = {f"x{index}": rng.random(300) for index in range(5)}
    assert "overfit" in codes(developed(sample_of(bad, **noise), penalty=0))
    assert not codes(developed(SAMPLE))


def test_a_collapsed_hedge_is_named():
    scorecard = developed(SAMPLE, subscales=SUBSCALES, mixture="hedge", hedge={"rate": 1})
    assert "hedge_collapsed" in codes(scorecard)


def test_too_few_bads_are_refused():
    with pytest.raises(InputError, match="Only 1 of"):
        developed(grouped([9, 9], [1, 0], x=[1, 2]))


ODD = st.sampled_from([0, 1, 2, -1e308, 1e308, 1e-320, 5e-324, np.inf, -np.inf, None])


@settings(max_examples=60)
@given(
    st.lists(st.tuples(ODD, ODD, st.sampled_from(["a", "", None])), min_size=8, max_size=40),
    st.sampled_from(VARIANTS[:3] + VARIANTS[4:]),
    st.sampled_from(["auto", 0, 1e9]),
)
def test_odd_columns_give_a_card_or_a_clear_error(rows, variant, penalty):
    income, debt, home = zip(*rows, strict=True)
    sample = sample_of(np.arange(len(rows)) % 2, income=income, debt=debt, late=debt, home=home)
    try:
        scorecard = developed(sample, monotone=DIRECTIONS, penalty=penalty, **variant)
    except InputError as error:
        assert error.code == "extreme_feature"
    else:
        probability = Scores(scorecard.card, sample.columns).probability
        assert ((probability > 0) & (probability < 1)).all()


def test_oversampled_bads_become_weights():
    sample = simulated(400)[0]
    copies = np.where(sample.bad, 3, 1)
    folded = without_copies(sample.take(np.repeat(np.arange(400), copies)))
    assert folded.bad.tolist() == sample.bad.tolist()
    assert folded.weights == pytest.approx(copies / copies.mean())


def test_loans_that_merely_look_alike_are_not_copies():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(12, 3000))
    bad = rng.random(3000) < 0.1 + 0.6 * flags[0]
    sample = sample_of(bad, **{f"x{at}": own for at, own in enumerate(flags)})
    assert len(without_copies(sample)) == 3000


def test_a_partial_leak_and_a_card_of_noise_are_called_out():
    rng = np.random.default_rng(0)
    bad, noise = rng.random(1000) < 0.2, rng.normal(size=1000)
    assert "unproven" in codes(developed(sample_of(bad, x=noise)))
    assert "possible_leakage" in codes(developed(sample_of(bad, x=bad * np.maximum(noise, 0))))


@pytest.mark.parametrize("model", ["additive", "woe", "nnlr"])
def test_a_fit_can_be_stopped_between_newton_steps(model):
    ticks = iter(range(len(SAMPLE.columns) + 1))
    with pytest.raises(StopIteration):
        fit_card(SAMPLE, CardOptions(model=model), lambda: next(ticks))
