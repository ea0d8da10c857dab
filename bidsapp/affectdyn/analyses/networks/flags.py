"""Signs that a state is not a state of the brain that people share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.models.states import correlate_columns, effective_participants

DEAD_OCCUPANCY = 0.01
FEW_SHARE = 1 / 3
MOTION_WITHIN = 0.2
MOTION_BETWEEN = 0.4


def flag_states(
    occupancy: NDArray,
    mean_fd: NDArray,
    probabilities: Sequence[NDArray],
    displacement: Sequence[NDArray],
) -> pd.DataFrame:
    """One row a state.

    Parameters
    ----------
    occupancy : (participants, states)
    mean_fd : (participants,)
    probabilities, displacement : for each run, (volumes, states) and (volumes,)
    """
    n = len(occupancy)
    dead = occupancy.mean(axis=0) < DEAD_OCCUPANCY
    effective = effective_participants(occupancy)
    within = _within_runs(probabilities, displacement)
    between = np.full(len(dead), np.nan)
    known = ~np.isnan(mean_fd)
    if known.sum() >= 3 and np.ptp(mean_fd[known]) > 0:
        ranks = pd.DataFrame(np.column_stack([mean_fd, occupancy])[known]).rank().to_numpy()
        between = correlate_columns(ranks[:, 1:], ranks[:, :1])[:, 0]
    # Three standard errors, so that chance seldom raises the flag in a small sample.
    limit = max(MOTION_BETWEEN, 3 / np.sqrt(max(known.sum() - 1, 1)))
    return pd.DataFrame(
        {
            "effective_participants": effective,
            "r_motion_within": within,
            "r_motion_between": between,
            "dead": dead,
            "few_participants": ~dead & (n >= 3) & (effective < max(1.5, FEW_SHARE * n)),
            "motion": ~dead & ((within > MOTION_WITHIN) | (between > limit)),
        }
    )


def _within_runs(probabilities: Sequence[NDArray], displacement: Sequence[NDArray]) -> NDArray:
    """Each state's correlation with displacement at the kept volumes, both centred in each run."""
    parts = []
    for states, moved in zip(probabilities, displacement, strict=True):
        both = np.column_stack([moved, states])
        both = both[~np.isnan(both).any(axis=1)]
        if len(both) and np.ptp(both[:, 0]) > 0:
            parts.append(both - both.mean(axis=0))
    if not parts:
        return np.full(probabilities[0].shape[1], np.nan)
    pooled = np.concatenate(parts)
    return correlate_columns(pooled[:, 1:], pooled[:, :1])[:, 0]
