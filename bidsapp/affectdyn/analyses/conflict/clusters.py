"""Cluster inference on several maps of the same participants, as one family of tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from affectdyn.progress import progress
from affectdyn.stats.pvalues import ALPHA, resampled_p
from affectdyn.stats.signflip import MapTest, cluster_test

FORMING_P = 0.005
CLUSTER_COLUMNS = (
    "term peak_t voxels volume_mm3 x y z peak_x peak_y peak_z p_map p_corrected".split()
)


@dataclass(frozen=True)
class Family:
    """Each term's test, and the largest cluster in any of the maps under each flip."""

    tests: dict[str, MapTest]
    null: NDArray
    mask: NDArray

    def p_corrected(self, term: str) -> NDArray:
        """For each voxel the p of its cluster, over all voxels and maps; 1 outside any cluster."""
        sizes, which = np.unique(np.abs(self.tests[term].score), return_inverse=True)
        return np.array([resampled_p(size, self.null) for size in sizes])[which]

    def table(self, affine: NDArray) -> pd.DataFrame:
        """The clusters that survive correction within their own map, the largest first."""
        places = np.argwhere(self.mask) @ affine[:3, :3].T + affine[:3, 3]
        volume, rows = abs(np.linalg.det(affine[:3, :3])), []
        for term, test in self.tests.items():
            found = []
            for sign in 1, -1:
                surviving = np.zeros(self.mask.shape, bool)
                surviving[self.mask] = (test.p_corrected <= ALPHA) & (sign * test.score > 0)
                labels, n = ndimage.label(surviving)
                found += [np.flatnonzero(labels[self.mask] == k) for k in range(1, n + 1)]
            for voxels in sorted(found, key=len, reverse=True):
                peak = voxels[np.abs(test.t[voxels]).argmax()]
                size = [test.t[peak], len(voxels), len(voxels) * volume]
                p = [test.p_corrected[peak], resampled_p(len(voxels), self.null)]
                rows.append([term, *size, *places[voxels].mean(axis=0), *places[peak], *p])
        return pd.DataFrame(rows, columns=CLUSTER_COLUMNS)


def infer(
    maps: Mapping[str, NDArray],
    mask: NDArray,
    units: NDArray,
    *,
    permutations: int,
    rng: Callable[[], np.random.Generator],
) -> Family:
    """Test (participants, voxels) maps. `rng` must start afresh, so that all get the same flips."""
    tests = {
        term: cluster_test(
            values, mask, forming_p=FORMING_P, units=units, permutations=permutations, rng=rng()
        )
        for term, values in progress(maps.items(), len(maps), "group maps")
    }
    return Family(tests, np.max([test.null for test in tests.values()], axis=0), mask)
