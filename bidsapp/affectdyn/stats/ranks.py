"""Rank statistics."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray


class Friedman(NamedTuple):
    """Friedman's test, and its pairwise follow-ups as (conditions, conditions) arrays."""

    chi2: float
    p: float
    pair_z: NDArray
    pair_p: NDArray
    pair_p_corrected: NDArray


def friedman(values: NDArray) -> Friedman:
    """Compare two or more conditions within participants: `values` is (participants, conditions).

    Pairs are compared on mean ranks, and corrected by the studentised range (Tukey–Kramer).
    """
    n, k = values.shape
    ranks = scipy.stats.rankdata(values, axis=1) - (k + 1) / 2
    variance = np.sum(ranks**2) / (n * (k - 1)) or np.nan  # Allows for ties.
    means = ranks.mean(axis=0)
    chi2 = n * np.sum(means**2) / variance
    z = (means[:, None] - means) / np.sqrt(2 * variance / n)
    corrected = scipy.stats.studentized_range.sf(np.abs(z) * np.sqrt(2), k, np.inf)
    p = float(scipy.stats.chi2.sf(chi2, k - 1))
    return Friedman(float(chi2), p, z, 2 * scipy.stats.norm.sf(np.abs(z)), corrected)


def unit_ranks(values: NDArray) -> NDArray:
    """Ranks along the last axis, centred and scaled so that a dot product is Spearman's r.

    A row without variance becomes zeros.
    """
    ranks = np.zeros(values.shape, dtype=np.int16)
    for other in np.moveaxis(values, -1, 0):  # Rows are short, so comparing beats sorting.
        ranks += values > other[..., None]
        ranks -= values < other[..., None]
    lengths = np.sqrt(np.einsum("...i,...i->...", ranks, ranks, dtype=float))[..., None]
    return ranks / np.where(lengths > 0, lengths, 1)
