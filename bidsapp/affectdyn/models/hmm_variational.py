"""Variational Bayes for the Gaussian hidden Markov model: hmmlearn's, made fast and safe.

hmmlearn supplies the fitting loop and the M-step. The subclass replaces the start, which in
hmmlearn is much the same k-means solution for every seed, and the E-step, which there is slow and
turns to NaN on one outlying volume.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np
from hmmlearn.base import ConvergenceMonitor
from hmmlearn.vhmm import VariationalGaussianHMM
from numpy.typing import NDArray
from scipy.special import digamma, gammaln
from threadpoolctl import ThreadpoolController

from affectdyn.models.hmm import StateModel, Stretches, density_weights
from affectdyn.models.hmm_kernels import expectations
from affectdyn.models.hmm_start import Statistics, merge_states, random_statistics

T = TypeVar("T")
R = TypeVar("R")

STICKINESS = 10.0
WARM_UP = 6
_RIDGE = 1e-4


@dataclass(frozen=True)
class FitOptions:
    """How to fit.

    Attributes
    ----------
    tolerance : a fit has converged when an iteration gains less than this, in nats per volume
    workers : threads. No result depends on their number.
    """

    n_states: int = 7
    restarts: int = 10
    max_iterations: int = 500
    tolerance: float = 1e-5
    workers: int = 1


@dataclass(frozen=True)
class Fit:
    """One restart. Its states are in order of falling expected occupancy.

    `free_energy` is the negative of the lower bound on the log evidence, so lower is better.
    `converged` is false when the fit stopped only because it reached the iteration cap.
    """

    model: StateModel
    free_energy: float
    iterations: int
    converged: bool


def fit_restarts(data: Stretches, options: FitOptions, rng: np.random.Generator) -> list[Fit]:
    """Fit from several random starts. The fit with the lowest free energy comes first."""
    if len(data) < 2 * options.n_states:
        raise ValueError(f"{len(data)} volumes are too few for {options.n_states} states.")
    seeds = rng.integers(2**63, size=options.restarts).tolist()
    fits = in_threads(lambda seed: _fit_once(data, options, seed), seeds, options.workers)
    return sorted(fits, key=lambda fit: fit.free_energy)


def in_threads(work: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    """Map over the items, with BLAS held to one thread so that sums always round alike."""
    with _thread_pools().limit(limits=1):
        if workers == 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, items))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _fit_once(data: Stretches, options: FitOptions, seed: int) -> Fit:
    hmm = BatchedHMM(options.n_states, seed, options.max_iterations, options.tolerance * len(data))
    hmm.fit(data.channels.T, np.diff(data.edges))
    bounds = hmm.monitor_.history
    model = StateModel(hmm.startprob_, hmm.transmat_, hmm.means_, hmm.covars_)
    # hmmlearn leaves the Gaussian's constant out of its bound.
    constant = 0.5 * data.channels.size * np.log(2 * np.pi)
    return Fit(
        model.reordered(np.argsort(-hmm.beta_posterior_, kind="stable")),
        float(constant - bounds[-1]),
        len(bounds),
        bool(len(bounds) > 1 and bounds[-1] - bounds[-2] < hmm.tol),
    )


class _QuietMonitor(ConvergenceMonitor):
    """hmmlearn's monitor warns of a fall in the bound that is mere rounding in a large sample."""

    def report(self, log_prob: float) -> None:
        self.history.append(log_prob)
        self.iter += 1


class BatchedHMM(VariationalGaussianHMM):
    """hmmlearn's variational HMM with full covariances, a sticky prior and a compiled E-step.

    Each state's prior is centred on the mean and covariance of all the data, with the weight of
    one volume for the mean and of (channels + 2) volumes for the covariance. So a state that
    loses its volumes stays finite, and none can shrink onto a few of them.
    """

    def __init__(
        self, n_components: int = 7, random_state: int = 0, n_iter: int = 500, tol: float = 1e-2
    ) -> None:
        super().__init__(n_components, random_state=random_state, n_iter=n_iter, tol=tol)
        self.monitor_ = _QuietMonitor(tol, n_iter, verbose=False)

    def _init(self, X: NDArray, lengths: Sequence[int]) -> None:
        self._check_and_set_n_features(X)
        self._channels = np.ascontiguousarray(X.T, dtype=float)
        self._edges = np.r_[0, np.cumsum(lengths)]
        if self._edges[-1] != len(X) or min(lengths) < 1:
            raise ValueError("The lengths must be positive, and add up to the number of volumes.")
        n_states, n_channels = self.n_components, self.n_features
        self._upper = np.triu_indices(n_channels)

        covariance = np.atleast_2d(np.cov(self._channels))
        covariance += _RIDGE * np.diag(np.where(covariance.diagonal(), covariance.diagonal(), 1))
        # With the priors of one size in place, hmmlearn's M-step takes statistics of that size.
        mean, spare = X.mean(axis=0), min(2 * n_states, len(X))
        self._set_priors(spare, mean, covariance)
        statistics = random_statistics(X, spare, np.random.default_rng(self.random_state))
        for _ in range(WARM_UP):
            self._do_mstep(statistics)
            statistics = self._do_estep(X, lengths)[0]
        self._set_priors(n_states, mean, covariance)
        self._do_mstep(merge_states(statistics, n_states, self.scale_prior_[0]))

    def _set_priors(self, n_states: int, mean: NDArray, covariance: NDArray) -> None:
        self.startprob_prior_ = np.ones(n_states)
        self.transmat_prior_ = 1 + (STICKINESS - 1) * np.eye(n_states)
        self.means_prior_ = np.tile(mean, (n_states, 1))
        self.beta_prior_ = np.ones(n_states)
        self.dof_prior_ = np.full(n_states, len(mean) + 2.0)
        self.scale_prior_ = self.dof_prior_[:, None, None] * covariance

    def _do_estep(self, X: NDArray, lengths: Sequence[int]) -> tuple[Statistics, float]:
        self._estep_begin()
        n_channels, dof = self.n_features, self.dof_posterior_
        self._precisions = dof[:, None, None] * np.linalg.inv(self.scale_posterior_)
        self._log_scale = np.linalg.slogdet(self.scale_posterior_ / 2)[1]
        self._digammas = digamma((dof[:, None] - np.arange(n_channels)) / 2).sum(axis=1)
        peaks = (self._digammas - self._log_scale - n_channels / self.beta_posterior_) / 2
        total, firsts, transitions, sums = expectations(
            self._channels,
            self._edges,
            density_weights(self.means_posterior_, self._precisions, peaks),
            self.startprob_subnorm_,
            self.transmat_subnorm_,
        )
        rows, columns = self._upper
        products = np.empty_like(self._precisions)
        products[:, rows, columns] = products[:, columns, rows] = sums[1 + n_channels :].T
        statistics = {
            "start": firsts,
            "trans": transitions,
            "post": sums[0],
            "obs": sums[1 : 1 + n_channels].T,
            "obs*obs.T": products,
        }
        return statistics, total

    def _compute_lower_bound(self, log_prob: float) -> float:
        """hmmlearn's bound, for all states at once and from what the E-step has worked out."""
        n_channels, dof, prior_dof = self.n_features, self.dof_posterior_, self.dof_prior_
        shift = self.means_posterior_ - self.means_prior_
        ratio = self.beta_prior_ / self.beta_posterior_
        normal = n_channels * (ratio - np.log(ratio) - 1)
        normal += self.beta_prior_ * np.einsum("ki,kij,kj->k", shift, self._precisions, shift)
        wishart = (
            (dof - prior_dof) * self._digammas
            + prior_dof * (self._log_scale - np.linalg.slogdet(self.scale_prior_ / 2)[1])
            + np.sum(self.scale_prior_ * self._precisions, axis=(1, 2))
            - n_channels * dof
        )
        halves = (np.stack([prior_dof, dof])[..., None] - np.arange(n_channels)) / 2
        prior_gamma, gamma = gammaln(halves).sum(axis=(1, 2))
        chain = _dirichlet_divergence(
            np.vstack([self.startprob_posterior_, self.transmat_posterior_]),
            np.vstack([self.startprob_prior_, self.transmat_prior_]),
        )
        return float(log_prob - chain - np.sum(normal + wishart) / 2 - prior_gamma + gamma)


def _dirichlet_divergence(posterior: NDArray, prior: NDArray) -> float:
    """The Kullback–Leibler divergence, summed over rows."""
    totals = posterior.sum(axis=1, keepdims=True)
    normalisers = np.sum(gammaln(totals[:, 0]) - gammaln(prior.sum(axis=1)))
    cells = (posterior - prior) * (digamma(posterior) - digamma(totals))
    return float(normalisers + np.sum(cells - gammaln(posterior) + gammaln(prior)))
