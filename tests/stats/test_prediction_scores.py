import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import r2_score

from affectdyn.stats import prediction as p

X, Z, NOISE = np.random.default_rng(0).normal(size=(3, 30))
Y = X + 0.5 * Z + NOISE


def test_scores_equal_the_libraries():
    assert p.pearson(X, Y) == pytest.approx(stats.pearsonr(X, Y).statistic)
    assert p.r_squared(X, Y) == pytest.approx(r2_score(Y, X))
    assert np.isnan(p.pearson(np.full(30, 0.1), Y))


def test_counts_equal_repeated_samples():
    rows = np.random.default_rng(1).integers(30, size=30)
    found = p.resampled_scores(X, Y, np.bincount(rows, minlength=30)[None])
    assert np.ravel(found) == pytest.approx(
        [p.pearson(X[rows], Y[rows]), r2_score(Y[rows], X[rows])]
    )


def test_within_r_ignores_each_participants_level():
    people = np.repeat(list("abc"), 10)
    y = np.where(people == "c", 4.0, Y + 100 * (people == "b"))
    expected = [stats.pearsonr(X[s], Y[s]).statistic for s in (slice(10), slice(10, 20))]
    np.testing.assert_allclose(p.within_r(X, y, people), [*expected, np.nan])


def test_mean_over_error_is_a_function_of_t():
    t = stats.ttest_1samp(X, 0).statistic
    assert p.mean_over_error(X, np.arange(30)) == pytest.approx(t * np.sqrt(30 / (29 + t**2)))


def test_corrected_t_shrinks_the_plain_one():
    plain = stats.ttest_1samp(Y, 0).statistic
    assert p.corrected_resampled_t(Y, 0.5).t == pytest.approx(plain / np.sqrt(1 + 30 * 0.5))
    assert np.isnan(p.corrected_resampled_t(np.zeros(5), 0.5).p)


def test_variance_parts_equal_nested_regressions():
    both = sm.OLS(Y, sm.add_constant(np.column_stack([X, X + Z]))).fit().rsquared
    first = sm.OLS(Y, sm.add_constant(X)).fit().rsquared
    parts = p.partition_variance(Y, X, X + Z)
    assert (parts.total, parts.first, parts.only_second) == pytest.approx(
        (both, first, both - first)
    )
    assert parts.shared + parts.only_first + parts.only_second == pytest.approx(both)
