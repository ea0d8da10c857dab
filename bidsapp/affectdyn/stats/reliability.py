"""Agreement between repeated measurements."""

import numpy as np
from numpy.typing import ArrayLike


def icc_2_1(ratings: ArrayLike) -> float:
    """Shrout and Fleiss's ICC(2,1): absolute agreement of single measurements.

    Parameters
    ----------
    ratings : (targets, occasions). Targets with a missing value are left out.

    Returns
    -------
    The coefficient, or NaN with under three targets or no variance.
    """
    table = np.asarray(ratings, dtype=float)
    table = table[~np.isnan(table).any(axis=1)]
    n, k = table.shape
    if n < 3 or np.ptp(table) == 0:
        return np.nan
    targets, occasions = table.mean(axis=1), table.mean(axis=0)
    between = k * targets.var(ddof=1)
    shift = n * occasions.var(ddof=1)
    error = np.sum((table - targets[:, None] - occasions + table.mean()) ** 2) / ((n - 1) * (k - 1))
    return float((between - error) / (between + (k - 1) * error + k * (shift - error) / n))
