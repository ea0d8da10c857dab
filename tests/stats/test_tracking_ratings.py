import numpy as np
import pandas as pd
import pytest

from affectdyn.simulation.signatures import slow_noise
from affectdyn.stats.pvalues import resampled_p
from affectdyn.stats.tracking import TrackedRun, group_mean, track


def test_correlations_equal_pandas_with_gaps_and_uneven_runs():
    rng = np.random.default_rng(0)
    rating = slow_noise((120,), 0.9, rng)
    runs = []
    for person, length in [("b", 120), ("a", 110), ("a", 120)]:
        scores = rating[:length, None] + rng.normal(size=(length, 2))
        scores[rng.random(scores.shape) < 0.1] = np.nan
        runs.append(TrackedRun(scores, rating[:length], person, "film"))
    z = [np.arctanh(pd.DataFrame(r.scores).corrwith(pd.Series(r.rating))) for r in runs]
    found = track(runs, 99, rng)
    each = np.array([(z[1] + z[2]) / 2, z[0]])
    np.testing.assert_allclose(found.participants, np.tanh(each))
    np.testing.assert_allclose(found.within[0], np.tanh(each.mean(axis=0)))
    assert (found.group[0] > found.within[0]).all()
    assert resampled_p(found.within[0, 0], found.within[1:, 0]) == 0.01


def test_censoring_makes_no_step_in_the_group_mean():
    high = np.full((30, 1), 100.0)
    high[10] = np.nan
    runs = [TrackedRun(scores, np.arange(30.0), "", "") for scores in (high, np.zeros((30, 1)))]
    np.testing.assert_allclose(group_mean(runs).scores, 50)


def test_copies_of_one_rating_are_no_extra_evidence():
    """Own ratings that differ only by a gap must give the null of one shared rating."""
    rng = np.random.default_rng(1)
    rating, scores = slow_noise((200,), 0.9, rng), slow_noise((200, 1), 0.9, rng)
    runs = []
    for person in range(8):
        own = rating.copy()
        own[20 * person : 21 * person] = np.nan
        runs.append(TrackedRun(scores, own, str(person), "film"))
    alone = track(runs[:1], 500, rng).within[1:].std()
    assert track(runs, 500, rng).within[1:].std() == pytest.approx(alone, rel=0.15)


def test_a_constant_rating_has_no_correlation():
    rng = np.random.default_rng(0)
    found = track([TrackedRun(rng.normal(size=(50, 1)), np.ones(50), "a", "")], 9, rng)
    assert np.isnan(found.within).all()


def test_widening_changes_only_the_null_of_the_chosen_scores():
    rng = np.random.default_rng(0)
    found = track([TrackedRun(rng.normal(size=(50, 2)), rng.normal(size=50), "a", "")], 9, rng)
    ratio = np.arctanh(found.widened(np.array([1, 4])).within) / np.arctanh(found.within)
    np.testing.assert_allclose(ratio, [[1, 1]] + [[1, 2]] * 9)
