"""The compiled loops of the Gaussian hidden Markov model.

A Gaussian's log density is linear in a volume's *features*: 1, its values, and their pairwise
products. So one matrix product gives every state's density at every volume, and a second gives
every sufficient statistic. Features are rebuilt for a few hundred volumes at a time, which keeps
them in the processor's cache and keeps memory near the size of the data.

`channels` is (channels, volumes), and `edges` holds the first volume of each
unbroken stretch and then the number of volumes. The kernels release the GIL.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_BLOCK = 256
_REORDER = {"reassoc", "contract"}


@njit(cache=True, nogil=True)
def _features(channels: NDArray, first: int, last: int, space: NDArray) -> NDArray:
    n_channels, size = len(channels), last - first
    n_features = (n_channels + 1) * (n_channels + 2) // 2
    features = space[: n_features * size].reshape(n_features, size)
    features[0] = 1.0
    row = 1 + n_channels
    for i in range(n_channels):
        left, linear = channels[i, first:last], features[1 + i]
        for t in range(size):
            linear[t] = left[t]
        for j in range(i, n_channels):
            right, product = channels[j, first:last], features[row]
            for t in range(size):
                product[t] = left[t] * right[t]
            row += 1
    return features


@njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
def _smooth(
    density: NDArray, start: NDArray, matrix: NDArray, posterior: NDArray, pairs: NDArray
) -> float:
    """Forward–backward over one stretch, whose log likelihood it returns.

    `density` comes in as logs and is used up. Each volume is scaled by its likeliest state, so an
    outlier cannot underflow in all of them. `pairs` times `matrix` is the expected transitions.
    """
    size, n_states = density.shape
    total, scale = 0.0, 1.0
    for t in range(size):
        top = density[t, 0]
        for j in range(1, n_states):
            top = max(top, density[t, j])
        norm = 0.0
        for j in range(n_states):
            prior = start[j]
            if t:
                prior = 0.0
                for i in range(n_states):
                    prior += posterior[t - 1, i] * matrix[i, j]
            density[t, j] = np.exp(max(density[t, j] - top, -200.0))
            posterior[t, j] = prior * density[t, j]
            norm += posterior[t, j]
        inverse = 1 / norm
        for j in range(n_states):
            posterior[t, j] *= inverse
            density[t, j] *= inverse
        total += top
        scale *= norm
        if scale < 1e-200:
            total, scale = total + np.log(scale), 1.0
    for t in range(size - 2, -1, -1):
        for i in range(n_states):
            forward, backward = posterior[t, i], 0.0
            for j in range(n_states):
                backward += matrix[i, j] * density[t + 1, j]
                pairs[i, j] += forward * density[t + 1, j]
            posterior[t, i] = forward * backward
            density[t, i] *= backward
    return total + np.log(scale)


@njit(cache=True, nogil=True)
def expectations(
    channels: NDArray, edges: NDArray, weights: NDArray, start: NDArray, matrix: NDArray
) -> tuple[float, NDArray, NDArray, NDArray]:
    """The E-step, for `weights` (features, states) that turn features into log densities.

    Returns
    -------
    The log likelihood, expected first states (states,), expected transitions
    (states, states), and the features summed within each state (features, states).
    """
    n_features, n_states = weights.shape
    firsts = np.zeros(n_states)
    pairs, sums = np.zeros((n_states, n_states)), np.zeros((n_features, n_states))
    space = np.empty(n_features * max(_BLOCK, np.diff(edges).max()))
    total, low = 0.0, 0
    while low < len(edges) - 1:
        high = low + 1
        while high < len(edges) - 1 and edges[high + 1] - edges[low] <= _BLOCK:
            high += 1
        first, last = edges[low], edges[high]
        features = _features(channels, first, last, space)
        density = features.T @ weights
        posterior = np.empty_like(density)
        for stretch in range(low, high):
            a, b = edges[stretch] - first, edges[stretch + 1] - first
            total += _smooth(density[a:b], start, matrix, posterior[a:b], pairs)
            for state in range(n_states):
                firsts[state] += posterior[a, state]
        sums += features @ posterior
        low = high
    return total, firsts, pairs * matrix, sums


@njit(cache=True, nogil=True)
def log_densities(channels: NDArray, weights: NDArray) -> NDArray:
    """(volumes, states), for `weights` as in `expectations`."""
    n_volumes = channels.shape[1]
    density = np.empty((n_volumes, weights.shape[1]))
    space = np.empty(len(weights) * _BLOCK)
    for first in range(0, n_volumes, _BLOCK):
        last = min(first + _BLOCK, n_volumes)
        density[first:last] = _features(channels, first, last, space).T @ weights
    return density


@njit(cache=True, nogil=True)
def posteriors(density: NDArray, start: NDArray, matrix: NDArray) -> tuple[float, NDArray]:
    """The log likelihood and state probabilities of one run, from its log densities."""
    posterior = np.empty_like(density)
    total = _smooth(density.copy(), start, matrix, posterior, np.zeros_like(matrix))
    return total, posterior


@njit(cache=True, nogil=True)
def viterbi(density: NDArray, log_start: NDArray, log_matrices: NDArray, use: NDArray) -> NDArray:
    """The likeliest path of one run, which enters volume t by `log_matrices[use[t - 1]]`."""
    size, n_states = density.shape
    score = density.copy()
    score[0] += log_start
    came_from = np.zeros((size, n_states), dtype=np.int64)
    for t in range(1, size):
        log_matrix = log_matrices[use[t - 1]]
        for j in range(n_states):
            best = -np.inf
            for i in range(n_states):
                if score[t - 1, i] + log_matrix[i, j] > best:
                    best, came_from[t, j] = score[t - 1, i] + log_matrix[i, j], i
            score[t, j] += best
    path = np.empty(size, dtype=np.int64)
    path[-1] = score[-1].argmax()
    for t in range(size - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path
