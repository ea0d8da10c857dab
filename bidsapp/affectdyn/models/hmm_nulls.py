"""Refits of the hidden Markov model to stationary surrogates.

An HMM finds "states" in any correlated signal. The surrogates keep each run's spectra, covariances
and gaps and have no states, so they show what that alone produces. They are fitted exactly as the
data were, with as many restarts, which makes the data one more draw under the null hypothesis.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affectdyn.models.hmm import Stretches
from affectdyn.models.hmm_variational import Fit, FitOptions, fit_restarts
from affectdyn.models.states import Visits, standardise
from affectdyn.stats.pvalues import resampled_p
from affectdyn.stats.surrogates import Surrogates

_VALUES_AT_ONCE = 32_000_000


class Outcome(NamedTuple):
    """The best fit to the data or to one surrogate of it, and what its Viterbi paths hold.

    `gain` is how much lower its free energy is than that of a single state, in nats per volume.
    """

    fit: Fit
    visits: Visits
    gain: float

    @classmethod
    def of(cls, fit: Fit, runs: Sequence[NDArray]) -> "Outcome":
        data = Stretches(runs)
        (single,) = fit_restarts(data, FitOptions(1, restarts=1), np.random.default_rng(0))
        visits = Visits.of([fit.model.decode(run) for run in runs], fit.model.n_states)
        return cls(fit, visits, (single.free_energy - fit.free_energy) / len(data))


def surrogate_refits(
    runs: Sequence[NDArray], options: FitOptions, n: int, rng: np.random.Generator
) -> Iterator[Outcome]:
    """Fit `n` shared-phase surrogates of standardised runs, one after another."""
    batch = max(1, _VALUES_AT_ONCE // sum(run.size for run in runs))
    for done in range(0, n, batch):
        size = min(batch, n - done)
        drawn = [Surrogates(run).draw("phase", size, rng) for run in runs]
        for index in range(size):
            sample = [standardise(draws[index]) for draws in drawn]
            yield Outcome.of(fit_restarts(Stretches(sample), options, rng)[0], sample)
        del drawn


def exceedance_p(observed: NDArray, null: NDArray) -> tuple[NDArray, NDArray]:
    """One-sided p-values of several statistics, and the same corrected by their maximum.

    Parameters
    ----------
    observed : (statistics,). NaN gives NaN and stays out of the family.
    null : (surrogates, statistics). NaN counts as reaching the observed value.
    """
    tested = np.flatnonzero(~np.isnan(observed))
    p, corrected = np.full((2, len(observed)), np.nan)
    if tested.size:
        # Scaling by data and surrogates together treats them alike, so the test stays exact.
        pooled = np.vstack([observed, null])[:, tested]
        spread = np.nanstd(pooled, axis=0)
        z = (pooled - np.nanmean(pooled, axis=0)) / np.where(spread > 0, spread, 1)
        p[tested] = [resampled_p(column[0], column[1:]) for column in z.T]
        corrected[tested] = [resampled_p(value, z[1:].max(axis=1)) for value in z[0]]
    return p, corrected


def ranked_dwell_p(observed: NDArray, null: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Test each state's dwell time against the surrogates' state of the same rank.

    A surrogate's states are not the data's, so the longest is compared with the longest, and so
    on. A state without a dwell time ranks last.

    Returns
    -------
    For each state, the surrogates' median, p, and p corrected over states.
    """
    rank = np.argsort(np.argsort(-np.nan_to_num(observed), kind="stable"))
    ranked = -np.sort(-np.nan_to_num(null), axis=1)[:, rank]
    return np.median(ranked, axis=0), *exceedance_p(observed, ranked)
