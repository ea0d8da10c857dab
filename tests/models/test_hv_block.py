import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affectdyn.models.hv_block import RollingHvBlock


def test_the_papers_folds():
    folds = list(RollingHvBlock().split(np.zeros(264)))
    assert len(folds) == 24
    np.testing.assert_array_equal(folds[0][0], np.arange(16, 96))
    np.testing.assert_array_equal(folds[10][1], np.arange(110, 121))
    np.testing.assert_array_equal(folds[10][0], np.r_[65:105, 126:166])
    np.testing.assert_array_equal(folds[-1][0], np.arange(168, 248))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 300), min_size=40), st.integers(1, 12), st.integers(0, 8))
def test_every_volume_is_tested_once_and_none_in_the_gap_is_trained_on(kept, size, gap):
    positions = np.array(sorted(kept))
    splitter = RollingHvBlock(test_size=size, gap=gap, train_size=10, positions=positions)
    folds = list(splitter.split(positions))
    assert len(folds) == splitter.get_n_splits()
    assert np.concatenate([test for _, test in folds]).tolist() == list(range(len(kept)))
    for train, test in folds:
        assert len(train) == 10
        assert np.abs(positions[train][:, None] - positions[test]).min() > gap


def test_impossible_splits_are_refused():
    with pytest.raises(ValueError, match="none to train on"):
        list(RollingHvBlock().split(np.zeros(14)))
    with pytest.raises(ValueError, match="must increase"):
        list(RollingHvBlock(positions=[2, 1]).split(np.zeros(2)))
