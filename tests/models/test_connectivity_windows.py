import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from affectdyn.models import connectivity as c


def test_features_are_means_and_fisher_z():
    x = np.random.default_rng(0).normal(size=(40, 6))
    means, edges = c.features(x)
    np.testing.assert_allclose(means, x.mean(axis=0))
    expected = np.arctanh(np.corrcoef(x.T) - np.eye(6))
    np.testing.assert_allclose(c.to_matrix(edges, 6), expected, atol=1e-6)


def test_constant_and_duplicate_parcels_stay_finite():
    x = np.random.default_rng(0).normal(size=(40, 3))
    x[:, 1], x[:, 2] = x[:, 0], 0.1
    edges = c.features(x)[1]
    assert np.isfinite(edges).all()
    assert edges[1] == edges[2] == 0


@pytest.mark.parametrize("tr", [0.8, 2.0])
def test_taper_is_a_rectangle_convolved_with_a_gaussian(tr):
    fine = np.arange(-6000, 6001) / 100
    smooth = gaussian_filter1d(np.clip(2200.5 - 100 * np.abs(fine), 0, 1), 600, truncate=6)
    taper = c.taper(tr)
    expected = np.interp((np.arange(len(taper)) - len(taper) // 2) * tr, fine, smooth)
    np.testing.assert_allclose(taper, expected / expected.sum(), atol=1e-6)


def test_window_scores_equal_a_direct_weighted_computation():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(90, 5))
    x[[20, 21, 47]] = np.nan
    kept = ~np.isnan(x[:, 0])
    activation, connectivity = rng.normal(size=(2, 5)), rng.normal(size=(2, 10))
    scores, means = c.window_scores(x, activation, connectivity, 2.0), c.window_means(x, 2.0)
    for centre in range(90):
        if not (11 <= centre < 79 and kept[centre]):
            assert np.isnan(scores[centre]).all()
            continue
        weights = np.convolve(np.arange(90) == centre, c.taper(2.0), "same")[kept]
        mean = np.average(x[kept], axis=0, weights=weights)
        covariance = np.cov(x[kept].T, aweights=weights)
        r = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        expected = activation @ mean + connectivity @ np.arctanh(r[np.triu_indices(5, 1)])
        np.testing.assert_allclose(scores[centre], expected, atol=1e-5)
        np.testing.assert_allclose(means[centre], mean)


def test_a_mostly_censored_window_has_no_value():
    x = np.ones((100, 1))
    x[38:50] = x[51:63] = np.nan
    assert np.isnan(c.window_means(x, 2.0)[50, 0])
    assert np.isnan(c.window_means(x[:15], 2.0)).all()
