"""Cross-validated LASSO-PCR on a simulated run of the paper's size, against scikit-learn.

Run with ``OMP_NUM_THREADS=1 python benchmarks/lasso_pcr.py``. The baseline is generous: it shares
each fold's PCA between the two measures and tunes no penalty.
"""

import argparse
import resource
import time

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso

from affectdyn.analyses.autonomic.prediction import Scheme, Shifts, predict, standardised
from affectdyn.models.hv_block import RollingHvBlock
from affectdyn.models.lasso_pcr import gram_matrix, predict_folds

ALPHA = 0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--volumes", type=int, default=266)
    parser.add_argument("--voxels", type=int, default=235_000)
    size = parser.parse_args()

    rng = np.random.default_rng(0)
    outcomes = np.column_stack([standardised(rng.normal(size=size.volumes).cumsum()) for _ in "ab"])
    patterns = 0.05 * rng.standard_normal((2, size.voxels))
    brain = rng.standard_normal((size.volumes, size.voxels), dtype=np.float32)
    for volume, values in zip(brain, outcomes, strict=True):
        volume += values @ patterns
    folds = list(RollingHvBlock().split(brain))

    start = time.process_time()
    predict_folds(gram_matrix(brain), outcomes, folds)
    plain = time.process_time() - start

    start = time.process_time()
    gram, shifts = gram_matrix(brain), Shifts.of(size.volumes, 2.0, 35)
    for outcome in outcomes.T:
        predict(gram, outcome, Scheme.at(2.0), shifts)
    everything = time.process_time() - start
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    start = time.process_time()
    expected = np.empty(outcomes.shape)
    for train, test in folds:
        pca = PCA(len(train) - 1, svd_solver="full")
        lasso = Lasso(ALPHA).fit(pca.fit_transform(brain[train]), outcomes[train])
        expected[test] = lasso.predict(pca.transform(brain[test]))
    baseline = time.process_time() - start
    difference = np.abs(predict_folds(gram, outcomes, folds, alpha=ALPHA) - expected).max()

    print(f"{size.volumes} volumes x {size.voxels} voxels, {len(folds)} folds, 2 measures")
    print(f"scikit-learn PCA and Lasso per fold  {baseline:6.2f} s")
    print(f"affectdyn, penalty tuned             {plain:6.2f} s  {baseline / plain:.0f}x")
    print(f"  with the null and all 71 lags      {everything:6.2f} s  {baseline / everything:.0f}x")
    print(f"peak memory before the baseline      {peak_gb:6.2f} GB")
    print(f"largest difference at one penalty    {difference:.1e}")


if __name__ == "__main__":
    main()
