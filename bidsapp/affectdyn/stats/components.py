"""Principal components of questionnaire items, with varimax rotation."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from affectdyn.stats.permutation import Untestable

_ROUNDING = 0.01


@dataclass(frozen=True)
class Components:
    """Rotated components, in order of falling variance, each with a positive sum of loadings.

    Attributes
    ----------
    eigenvalues : (items,) of the correlation matrix, before rotation
    loadings : (items, components) correlations of the items with the components
    scores : (respondents, components), uncorrelated, with mean 0 and SD 1
    """

    eigenvalues: NDArray
    loadings: NDArray
    scores: NDArray

    @property
    def variances(self) -> NDArray:
        """The sum of squared loadings of each rotated component."""
        return np.sum(self.loadings**2, axis=0)


def varimax_components(items: ArrayLike) -> Components:
    """Keep the components with an eigenvalue above 1 (at least one), and rotate them.

    Parameters
    ----------
    items : (respondents, items), with no missing value

    Raises
    ------
    Untestable
        With under three respondents, or an item that does not vary.
    """
    table = np.asarray(items, dtype=float)
    if not np.isfinite(table).all():
        raise ValueError("Leave out the respondents with missing items first.")
    if len(table) < 3:
        raise Untestable(f"components need 3 complete responses, and there are {len(table)}")
    if (np.ptp(table, axis=0) == 0).any():
        raise Untestable("an item has the same answer from everyone")
    standard = (table - table.mean(axis=0)) / table.std(axis=0, ddof=1)
    eigenvalues, axes = np.linalg.eigh(standard.T @ standard / (len(table) - 1))
    eigenvalues, axes = np.maximum(eigenvalues[::-1], 0), axes[:, ::-1]
    n_kept = max(1, int(np.sum(eigenvalues > 1 + 1e-10)))
    loadings = varimax(axes[:, :n_kept] * np.sqrt(eigenvalues[:n_kept]))
    loadings = loadings[:, np.argsort(-np.sum(loadings**2, axis=0), kind="stable")]
    loadings *= np.where(loadings.sum(axis=0) < 0, -1, 1)
    return Components(eigenvalues, loadings, standard @ np.linalg.pinv(loadings).T)


def varimax(loadings: NDArray) -> NDArray:
    """Rotate (items, components) loadings, with Kaiser's normalisation as in SPSS and R.

    Each pair of components is turned in its plane by the best angle, until none needs turning.
    """
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    rotated = loadings / np.where(lengths > 1e-12, lengths, np.inf)
    for _ in range(1000):
        largest = 0.0
        for first, second in combinations(range(rotated.shape[1]), 2):
            plane = rotated[:, first] + 1j * rotated[:, second]
            angle = np.angle(np.mean(plane**4) - np.mean(plane**2) ** 2) / 4
            plane *= np.exp(-1j * angle)
            rotated[:, first], rotated[:, second] = plane.real, plane.imag
            largest = max(largest, abs(angle))
        if largest < 1e-9:
            break
    return rotated * lengths


def summary_columns(items: NDArray) -> NDArray:
    """Which columns are sums or means of other columns, to within rounding.

    `items` is (respondents, items), complete, with no constant column. With about as many items
    as respondents any column could be such a sum by chance, and none is reported.
    """
    found = np.zeros(items.shape[1], dtype=bool)
    if len(items) < items.shape[1] + 10:
        return found
    centred = items - items.mean(axis=0)
    square = np.linalg.qr(centred / np.linalg.norm(centred, axis=0))[1]
    if np.linalg.svd(square, compute_uv=False)[-1] > _ROUNDING:
        return found
    for column in range(len(found)):
        others = ~found & (np.arange(len(found)) != column)
        weights, misfit = scipy.optimize.nnls(
            square[:, others], square[:, column], maxiter=100 * len(found)
        )
        found[column] = misfit < _ROUNDING and np.sum(weights > _ROUNDING) > 1
    return found
