"""Mean activation and Fisher-z connectivity of parcels, over chosen volumes or sliding windows.

Series are (volumes, parcels), with NaN rows where volumes are censored. Edges are in the order of
`numpy.triu_indices(parcels, 1)`.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

WINDOW_SECONDS = 44.0
TAPER_SECONDS = 6.0
TAPER_REACH = 3  # in standard deviations
MIN_WINDOW_SHARE = 0.5
MIN_WINDOW_VOLUMES = 5
MAX_R = 1 - 1e-6


@lru_cache(maxsize=4)
def _edge_positions(n_parcels: int) -> NDArray:
    return np.ravel_multi_index(np.triu_indices(n_parcels, 1), (n_parcels, n_parcels))


def to_matrix(edges: NDArray, n_parcels: int) -> NDArray:
    """Edges as a symmetric matrix with a zero diagonal."""
    upper = np.zeros((n_parcels, n_parcels), dtype=edges.dtype)
    upper.flat[_edge_positions(n_parcels)] = edges
    return upper + upper.T


def edges_of(chosen: NDArray, *, both_ends: bool) -> NDArray:
    """Indices of the edges with both ends, or with at least one, in a mask of parcels."""
    pairs = (np.logical_and if both_ends else np.logical_or).outer(chosen, chosen)
    return np.flatnonzero(pairs.take(_edge_positions(len(chosen))))


def features(volumes: NDArray, weights: NDArray | None = None) -> tuple[NDArray, NDArray]:
    """Weighted means (parcels,) and Fisher z of weighted correlations (edges,) of kept volumes.

    A parcel that is constant over these volumes has connections of 0.
    """
    shares = np.full(len(volumes), 1 / len(volumes)) if weights is None else weights / weights.sum()
    means = shares @ volumes
    centred = (volumes - means) * np.sqrt(shares)[:, None]
    spread = np.linalg.norm(centred, axis=0)
    centred /= np.where(spread > 1e-10 * np.abs(means), spread, np.inf)
    r = (centred.T @ centred).take(_edge_positions(volumes.shape[1]))
    return means, np.arctanh(np.clip(r, -MAX_R, MAX_R, out=r).astype(np.float32))


def taper(
    repetition_time: float, seconds: float = WINDOW_SECONDS, sigma: float = TAPER_SECONDS
) -> NDArray:
    """A rectangle convolved with a Gaussian, at the volumes around its centre; it sums to 1.

    It is built in seconds, so it is the same window at any repetition time, and its centre always
    falls on a volume.
    """
    reach = int((seconds / 2 + TAPER_REACH * sigma) / repetition_time + 1e-9)
    times = np.arange(-reach, reach + 1) * repetition_time
    weights = ndtr((times + seconds / 2) / sigma) - ndtr((times - seconds / 2) / sigma)
    return weights / weights.sum()


def windows(
    kept: NDArray, repetition_time: float, seconds: float = WINDOW_SECONDS
) -> Iterator[tuple[int, NDArray, NDArray]]:
    """The centre, kept volumes and weights of each usable window.

    A window is usable when its centre is kept, its rectangle lies inside the run, and at least
    half of its weight is on kept volumes.
    """
    weights = taper(repetition_time, seconds)
    offsets = np.arange(len(weights)) - len(weights) // 2
    margin = int(seconds / 2 / repetition_time + 1e-9)
    padded = np.pad(kept, len(weights) // 2)
    for centre in range(margin, len(kept) - margin):
        usable = padded[centre : centre + len(weights)]
        enough = weights[usable].sum() >= MIN_WINDOW_SHARE and usable.sum() >= MIN_WINDOW_VOLUMES
        if kept[centre] and enough:
            yield centre, centre + offsets[usable], weights[usable] / weights[usable].sum()


def window_means(
    series: NDArray, repetition_time: float, seconds: float = WINDOW_SECONDS
) -> NDArray:
    """Each column's weighted mean in the window around each volume; NaN where there is none."""
    means = np.full(series.shape, np.nan)
    kept = ~np.isnan(series).all(axis=1)
    for centre, volumes, weights in windows(kept, repetition_time, seconds):
        means[centre] = weights @ series[volumes]
    return means


def window_scores(
    series: NDArray,
    activation: NDArray,
    connectivity: NDArray,
    repetition_time: float,
    seconds: float = WINDOW_SECONDS,
) -> NDArray:
    """Dot products of each window's features with the weights of several signatures.

    Parameters
    ----------
    activation : (signatures, parcels)
    connectivity : (signatures, edges)

    Returns
    -------
    (volumes, signatures), NaN where no usable window is centred
    """
    scores = np.full((len(series), len(activation)), np.nan)
    connectivity = connectivity.astype(np.float32)
    kept = ~np.isnan(series).any(axis=1)
    for centre, volumes, weights in windows(kept, repetition_time, seconds):
        means, edges = features(series[volumes], weights)
        scores[centre] = activation @ means + connectivity @ edges
    return scores
