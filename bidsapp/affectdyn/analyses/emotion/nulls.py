"""Hold a cohort's chain against chains from surrogates of its score series.

Along the first axis of the arrays here, index 0 is the real data and the rest are surrogates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from affectdyn.models import markov
from affectdyn.progress import progress
from affectdyn.stats.pvalues import resampled_p
from affectdyn.stats.ranks import unit_ranks
from affectdyn.stats.resampling import batch_sizes
from affectdyn.stats.surrogates import Surrogates

Null = Literal["phase", "wavelet"]
NULLS: tuple[Null, ...] = ("phase", "wavelet")
STEPS = 8
_VALUES_PER_BATCH = 500_000


def step_counts(labels: NDArray, n_states: int) -> NDArray:
    """Transition counts over 1 to 8 steps: (..., volumes) to (..., steps, states, states)."""
    counts = [markov.count_transitions(labels, n_states, steps=n + 1) for n in range(STEPS)]
    return np.stack(counts, axis=-3)


def observed_ranks(counts: NDArray) -> NDArray:
    """Ranks of the observed destinations, scaled by how many (step, start) rows have any.

    Their product with `predicted_ranks`, summed, is the mean Spearman r over those rows.
    """
    ranks = unit_ranks(counts)
    rows = ranks.any(axis=-1).sum(axis=(-2, -1))
    return ranks / np.maximum(rows, 1)[..., None, None, None]


def predicted_ranks(log_matrix: NDArray) -> NDArray:
    return unit_ranks(markov.forecast(np.exp(log_matrix), STEPS).round(12))


def hub_contrast(counts: NDArray) -> NDArray:
    """Each state's hubness minus the mean of the other states' (those that have one)."""
    hubness = markov.hubness(counts)
    others = (~np.isnan(hubness)).sum(axis=-1, keepdims=True) - 1
    rest = np.nansum(hubness, axis=-1, keepdims=True) - hubness
    return hubness - rest / np.where(others > 0, others, np.nan)


@dataclass(frozen=True)
class Tally:
    """Sums over each fold's participants, as (datasets, folds, ...) arrays.

    Every statistic is a sum over participants, so memory does not grow with the cohort.
    """

    counts: NDArray
    matrices: NDArray
    has_row: NDArray
    ranks: NDArray
    hub_contrasts: NDArray
    has_hub: NDArray
    hub_excess: NDArray
    """(participants, states): each one's hub contrast minus the mean of their surrogates'."""

    def chains(self) -> tuple[NDArray, NDArray]:
        """Each dataset's mean matrix over all participants, and its departures from each state."""
        matrices = self.matrices.sum(axis=1) / np.maximum(self.has_row.sum(axis=1), 1)
        return matrices, self.counts.sum(axis=(1, -1))

    def held_out_log_chains(self) -> NDArray:
        """Log probabilities of the mean matrix of everyone outside each fold."""
        matrices, has_row, counts = (
            sums.sum(axis=1, keepdims=True) - sums
            for sums in (self.matrices, self.has_row, self.counts)
        )
        means = np.where(counts > 0, matrices / np.maximum(has_row, 1), 0)
        return markov.log_probabilities(means, counts.sum(axis=-1))

    def mean_hub_contrast(self) -> NDArray:
        """(datasets, states)"""
        having = self.has_hub.sum(axis=1)
        return self.hub_contrasts.sum(axis=1) / np.where(having > 0, having, np.nan)


def tally(
    scores: Sequence[Sequence[NDArray]],
    folds: NDArray,
    null: Null,
    n_surrogates: int,
    rng: np.random.Generator,
) -> Tally:
    """Label and count the data and its surrogates. `scores[participant][run]` is (volumes, K)."""
    n_states = scores[0][0].shape[1]
    shape = (n_surrogates + 1, folds.max() + 1, n_states)
    sums = Tally(
        counts=np.zeros((*shape, n_states)),
        matrices=np.zeros((*shape, n_states)),
        has_row=np.zeros((*shape, 1)),
        ranks=np.zeros((*shape[:2], STEPS, n_states, n_states)),
        hub_contrasts=np.zeros(shape),
        has_hub=np.zeros(shape),
        hub_excess=np.zeros((len(scores), n_states)),
    )
    for person in progress(range(len(scores)), len(scores), f"{null} surrogates, participants"):
        counts = np.sum([_counts(run, null, n_surrogates, rng) for run in scores[person]], axis=0)
        one_step, fold = counts[:, 0], folds[person]
        contrast = hub_contrast(one_step)
        sums.counts[:, fold] += one_step
        sums.matrices[:, fold] += np.nan_to_num(markov.transition_matrix(one_step))
        sums.has_row[:, fold] += one_step.any(axis=-1, keepdims=True)
        sums.ranks[:, fold] += observed_ranks(counts)
        sums.hub_contrasts[:, fold] += np.nan_to_num(contrast)
        sums.has_hub[:, fold] += ~np.isnan(contrast)
        sums.hub_excess[person] = contrast[0] - markov.mean_matrix(contrast[1:])
    return sums


def _counts(series: NDArray, null: Null, n_surrogates: int, rng: np.random.Generator) -> NDArray:
    n_states = series.shape[1]
    counts = [step_counts(markov.label_volumes(series[None]), n_states)]
    source = Surrogates(series)
    batch = max(1, _VALUES_PER_BATCH // series.size)
    for size in batch_sizes(n_surrogates, batch):
        drawn = source.draw(null, size, rng)
        counts.append(step_counts(markov.label_volumes(drawn), n_states))
    return np.concatenate(counts)


def replication_p(predictions: NDArray, observations: NDArray) -> float:
    """Does the way that the real chain departs from the null chains recur in held-out data?

    The statistic is the real chain's gain over the null chains on the real held-out data, less
    that same gain on surrogate held-out data. Each surrogate takes its turn as the real data.
    Counting the null chains that beat the real one rejects too often: across folds the real
    participants both train and test, and a null chain loses just by being the noisier estimate.

    Both arguments are (datasets, ...), and a score is the sum of their product. Where one has
    more surrogates than the other, the extra ones are not used.
    """
    n = min(len(predictions), len(observations))
    predicted, observed = predictions[:n].reshape(n, -1), observations[:n].reshape(n, -1)
    gains = np.einsum(
        "di,di->d", predicted - predicted.mean(axis=0), observed - observed.mean(axis=0)
    )
    return resampled_p(gains[0], gains[1:])
