"""Discrete-time Markov chains on labelled volumes.

A label sequence holds states ``0 .. n_states - 1``, and ``CENSORED`` where a volume is missing.
Counts and matrices have the state left on the second-last axis and the state entered on the last.
Leading axes, such as participants or surrogates, pass through every function. A quantity that the
data do not define is NaN.
"""

import numpy as np
from numpy.typing import NDArray

CENSORED = -1


def label_volumes(scores: NDArray) -> NDArray:
    """The state with the highest score: (..., volumes, states) to (..., volumes)."""
    labels = scores.argmax(axis=-1)
    # argmax stops at the first NaN, so the winning score shows whether the volume has one.
    best = np.take_along_axis(scores, labels[..., None], axis=-1)[..., 0]
    return np.where(np.isnan(best), CENSORED, labels)


def count_transitions(labels: NDArray, n_states: int, *, steps: int = 1) -> NDArray:
    """Count pairs of states `steps` volumes apart with no censored volume between them.

    Parameters
    ----------
    labels : (..., volumes) integers of one run. Add the counts of runs; never join their labels.

    Returns
    -------
    (..., n_states, n_states) integers
    """
    labels = np.asarray(labels)
    if labels.size and (labels.min() < CENSORED or labels.max() >= n_states):
        raise ValueError(f"Labels must be 0 to {n_states - 1}, or {CENSORED} where censored.")
    rows = labels.reshape(int(np.prod(labels.shape[:-1])), -1).astype(np.intp, copy=False)
    censored = rows == CENSORED
    stretch = np.cumsum(censored, axis=1, dtype=np.int32)
    unbroken = (stretch[:, steps:] == stretch[:, :-steps]) & ~censored[:, :-steps]
    cells = (np.arange(len(rows))[:, None] * n_states + rows[:, :-steps]) * n_states
    cells += rows[:, steps:]
    counts = np.bincount(cells[unbroken], minlength=len(rows) * n_states**2)
    return counts.reshape(*labels.shape[:-1], n_states, n_states)


def transition_matrix(counts: NDArray) -> NDArray:
    """Maximum-likelihood transition probabilities. A state never left has a NaN row."""
    return _share(counts, counts.sum(axis=-1, keepdims=True))


def mean_matrix(matrices: NDArray) -> NDArray:
    """The mean over the first axis, each row over the participants who have it."""
    return _share(np.nansum(matrices, axis=0), (~np.isnan(matrices)).sum(axis=0))


def inertia(counts: NDArray) -> NDArray:
    """The mean probability of staying, over the states that have one."""
    staying = _diagonal(transition_matrix(counts))
    return _share(np.nansum(staying, axis=-1), (~np.isnan(staying)).sum(axis=-1))


def hubness(counts: NDArray) -> NDArray:
    """For each state, the share of transitions into it that come from another state."""
    return 1 - _share(_diagonal(counts), counts.sum(axis=-2))


def entry_probability(counts: NDArray, state: int) -> NDArray:
    """The probability that a step from any other state enters `state`."""
    others = np.delete(counts, state, axis=-2)
    return _share(others[..., state].sum(axis=-1), others.sum(axis=(-2, -1)))


def dwell_volumes(counts: NDArray) -> NDArray:
    """Expected length of a visit to each state: observed steps from it ÷ observed exits.

    Gaps do not bias this as they do the plain mean length of visits, which they cut short.
    """
    steps = counts.sum(axis=-1)
    return _share(steps, steps - _diagonal(counts))


def log_probabilities(matrix: NDArray, departures: NDArray) -> NDArray:
    """Finite log probabilities, for scoring data that the chain was not fitted on.

    A transition never seen in training gets half a count, and a state never left gets a uniform
    row. A matrix with neither is unchanged.

    Parameters
    ----------
    matrix : (..., states, states)
    departures : (..., states) training transitions from each state
    """
    filled = np.where(matrix > 0, matrix, 0.5 / (departures[..., None] + 1.0))
    return np.log(filled / filled.sum(axis=-1, keepdims=True))


def log_likelihood(counts: NDArray, log_matrix: NDArray) -> NDArray:
    """The sum of log P(next state | state) over the counted transitions."""
    return (counts * log_matrix).sum(axis=(-2, -1))


def bic(counts: NDArray, log_matrix: NDArray) -> NDArray:
    """−2 log L + K(K − 1) log n, for K states and n counted transitions."""
    n_states = counts.shape[-1]
    penalty = n_states * (n_states - 1) * np.log(counts.sum(axis=(-2, -1)))
    return -2 * log_likelihood(counts, log_matrix) + penalty


def forecast(matrix: NDArray, steps: int) -> NDArray:
    """P¹ to Pⁿ: (..., states, states) to (..., steps, states, states)."""
    return np.stack([np.linalg.matrix_power(matrix, n + 1) for n in range(steps)], axis=-3)


def rescale_time(matrix: NDArray, ratio: float) -> tuple[NDArray, float]:
    """The chain at `ratio` times its time step, and the most that mending moved an entry.

    A fractional power of a transition matrix may have negative or complex entries. They are
    clipped at 0 and the rows renormalised. A large change means that no such chain exists.
    """
    from scipy.linalg import fractional_matrix_power

    power = fractional_matrix_power(matrix, ratio)
    mended = transition_matrix(np.clip(power.real, 0, None))
    return mended, float(np.nan_to_num(np.abs(mended - power), nan=np.inf).max())


def sample_chain(matrix: NDArray, length: int, rng: np.random.Generator) -> NDArray:
    """Draw `length` labels from one chain, starting from its long-run distribution."""
    cumulative = np.cumsum(matrix, axis=1)[:, :-1]
    long_run = np.linalg.matrix_power(matrix, 256).mean(axis=0)
    state = int(rng.choice(len(matrix), p=long_run / long_run.sum()))
    labels = np.empty(length, dtype=int)
    for volume, draw in enumerate(rng.random(length)):
        labels[volume] = state
        state = int(cumulative[state].searchsorted(draw, side="right"))
    return labels


def _diagonal(matrices: NDArray) -> NDArray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _share(part: NDArray, whole: NDArray) -> NDArray:
    return part / np.where(whole > 0, whole, np.nan)
