"""Starts for the variational HMM, as sufficient statistics under hmmlearn's names.

A fit from a random start often splits one true state and joins two others, and cannot undo that.
So a start has spare states, which are merged away after a few iterations.
"""

import numpy as np
from numpy.typing import NDArray

Statistics = dict[str, NDArray]

SEGMENT_VOLUMES = 10
SEGMENTS = 3


def random_statistics(volumes: NDArray, n_states: int, rng: np.random.Generator) -> Statistics:
    """Give each state a few short segments of the (volumes, channels), chosen at random.

    Were all segments shared out, every state of a large sample would start at the grand mean,
    where the bound is flat enough to pass for converged.
    """
    length = max(1, min(SEGMENT_VOLUMES, len(volumes) // n_states))
    each = min(SEGMENTS, len(volumes) // length // n_states)
    segments = rng.choice(len(volumes) // length, (n_states, each, 1), replace=False)
    given = volumes[(segments * length + np.arange(length)).reshape(n_states, -1)]
    leaving = (1 - np.eye(n_states)) / max(n_states - 1, 1)
    return {
        "start": np.full(n_states, float(each)),
        "trans": each * ((length - 1) * np.eye(n_states) + leaving),
        "post": np.full(n_states, float(each * length)),
        "obs": given.sum(axis=1),
        "obs*obs.T": given.mT @ given,
    }


def merge_states(statistics: Statistics, n_states: int, prior_scale: NDArray) -> Statistics:
    """Merge states in pairs, each time those that lose the least likelihood, down to `n_states`.

    `prior_scale` is (channels, channels), and keeps the covariance of a small state regular.
    """

    def misfit(count: NDArray, sums: NDArray, products: NDArray) -> NDArray:
        scatter = products - sums[:, :, None] * sums[:, None] / (count[:, None, None] + 1e-9)
        weight = count[:, None, None] + len(prior_scale) + 2
        spread = np.linalg.slogdet((scatter + prior_scale) / weight)[1]
        return count * spread / 2

    while (size := len(statistics["post"])) > n_states:
        first, second = np.triu_indices(size, 1)
        moments = [statistics[name] for name in ("post", "obs", "obs*obs.T")]
        alone = misfit(*moments)
        loss = misfit(*(part[first] + part[second] for part in moments))
        loss -= alone[first] + alone[second]
        pair = np.argmin(loss)
        joining = np.eye(size)
        joining[first[pair], second[pair]] = 1
        joining = np.delete(joining, second[pair], axis=0)
        statistics = {name: np.tensordot(joining, part, 1) for name, part in statistics.items()}
        statistics["trans"] = statistics["trans"] @ joining.T
    return statistics
