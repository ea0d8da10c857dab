"""Simulated network time series: with planted states, and stationary ones with none."""

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from affectdyn.models.hmm import StateModel
from affectdyn.models.markov import sample_chain


def planted_model(
    n_states: int,
    n_networks: int,
    rng: np.random.Generator,
    *,
    separation: float = 0.5,
    dwell: float = 10.0,
) -> StateModel:
    """States whose means have SD `separation`, each with its own correlated noise of SD near 1.

    A visit lasts `dwell` volumes on average.
    """
    means = separation * rng.standard_normal((n_states, n_networks))
    factors = 0.4 * rng.standard_normal((n_states, n_networks, 2))
    covariances = factors @ factors.mT + 0.7 * np.eye(n_networks)
    start = np.full(n_states, 1 / n_states)
    return StateModel(start, sticky_chain(n_states, dwell), means - means.mean(axis=0), covariances)


def sticky_chain(n_states: int, dwell: float) -> NDArray:
    """Transitions that stay `dwell` volumes on average, and then go to any other state alike."""
    return np.where(np.eye(n_states), 1 - 1 / dwell, 1 / dwell / (n_states - 1))


def sample_run(
    model: StateModel, n_volumes: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """One run from the model: its (volumes, networks) series, and its true states."""
    path = sample_chain(model.transitions, n_volumes, rng)
    noise = rng.standard_normal((n_volumes, model.means.shape[1], 1))
    return model.means[path] + (np.linalg.cholesky(model.covariances)[path] @ noise)[..., 0], path


def stationary_run(
    mixing: NDArray, n_volumes: int, rng: np.random.Generator, *, memory: float = 0.6
) -> NDArray:
    """Gaussian noise with lag-one autocorrelation `memory`, mixed by (sources, networks)."""
    settling = 100
    white = rng.standard_normal((settling + n_volumes, len(mixing)))
    return signal.lfilter([1], [1, -memory], white, axis=0)[settling:] @ mixing
