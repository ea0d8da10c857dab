import numpy as np
import pytest

from affectdyn.stats.searchlight import Searchlight


@pytest.mark.parametrize("radius", [2.5, 5])
def test_it_equals_a_correlation_in_each_sphere(radius):
    rng = np.random.default_rng(0)
    mask = rng.random((12, 9, 4)) < 0.8
    voxels = np.argwhere(mask)
    a, noise = rng.standard_normal((2, len(voxels)))
    b = 1e-6 * (noise + a * (voxels[:, 0] > 5)) + 3e-5
    spheres = np.linalg.norm(voxels[:, None] - voxels, axis=2) <= radius
    expected = [
        np.corrcoef(a[near], b[near])[0, 1] if near.sum() >= 10 else np.nan for near in spheres
    ]
    np.testing.assert_allclose(Searchlight(mask, radius).correlate(a, b), expected, atol=1e-9)


def test_a_flat_map_has_no_correlation():
    light = Searchlight(np.ones((6, 6, 6), dtype=bool), 2)
    assert np.isnan(light.correlate(np.arange(216.0), np.ones(216))).all()
