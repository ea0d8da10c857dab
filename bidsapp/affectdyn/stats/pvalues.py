"""P-values from resampled nulls, and their correction within a family of tests."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

ALPHA = 0.05
"""The level at which every analysis calls a result clear."""


def resampled_p(observed: float, null: NDArray) -> float:
    """(1 + b) / (1 + n), where b of the n null values reach the observed one.

    A null value that is undefined, or short of the observed one by rounding alone, counts as
    reaching it.
    """
    if np.isnan(observed):
        return np.nan
    below = null < observed - 1e-10 * min(abs(observed), 1e10)
    return float((1 + np.sum(~below)) / (1 + len(null)))


def holm(p_values: ArrayLike) -> NDArray:
    """Holm's family-wise correction. Tests that were not done (NaN) stay out of the family."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)[: np.sum(~np.isnan(p))]
    corrected = np.full(p.shape, np.nan)
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return corrected
