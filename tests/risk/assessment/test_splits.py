import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.risk.assessment.splits import Splitter

sizes = st.integers(50, 400)
shares = st.floats(0.01, 0.9)


@given(sizes, shares, st.sampled_from(["random", "stratified"]))
def test_a_pass_holds_out_every_row(n, share, kind):
    splitter = Splitter(kind, np.arange(n) % 3, share, seed=1)
    tests = [split.test for split in splitter.splits(range(splitter.rounds_per_pass))]
    assert {len(set(test)) for test in tests} == {math.ceil(share * n - 1e-9)}
    assert set(np.concatenate(tests)) == set(range(n))


def test_a_round_depends_on_its_index_and_the_seed_alone():
    splitter = Splitter("random", np.arange(100), 0.2, seed=1)
    together = list(splitter.splits(range(23)))
    for index in (0, 7, 22):
        (alone,) = splitter.splits(range(index, index + 1))
        assert (alone.index, alone.seed) == (index, together[index].seed)
        assert np.array_equal(alone.test, together[index].test)
    other = next(Splitter("random", np.arange(100), 0.2, seed=2).splits(range(1)))
    assert not np.array_equal(other.test, together[0].test)


def test_strata_keep_their_shares():
    strata = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [900, 90, 10]))
    for split in Splitter("stratified", strata, 0.2, seed=0).splits(range(20)):
        assert np.abs(np.bincount(strata[split.test]) - [180, 18, 2]).max() <= 1


@given(st.integers(2, 40), shares)
def test_a_group_is_never_on_both_sides(n_groups, share):
    groups = np.repeat(np.arange(n_groups), np.arange(n_groups) % 4 + 1)
    for split in Splitter("grouped", groups, share, seed=0).splits(range(8)):
        trained = np.delete(groups, split.unseen)
        assert len(trained) > 0
        assert len(split.test) > 0
        assert not set(groups[split.test]) & set(trained)


@given(st.integers(10, 200), shares, st.integers(0, 3))
def test_time_splits_train_on_the_past_and_tile_the_second_half(n_moments, share, gap):
    moments = np.repeat(np.arange(n_moments), 2)
    splitter = Splitter("time", moments, share, seed=0, gap=gap)
    splits = list(splitter.splits(range(splitter.rounds_per_pass)))
    for split in splits:
        assert np.delete(moments, split.unseen).max() == moments[split.test].min() - gap - 1
    tested = np.concatenate([split.test for split in splits])
    assert np.array_equal(tested, np.flatnonzero(moments >= n_moments // 2))
