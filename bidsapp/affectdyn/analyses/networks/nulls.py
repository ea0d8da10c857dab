"""A model's fit and gradient distance against their nulls."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.models.hmm_nulls import Outcome
from affectdyn.models.states_space import MapSpace, permuted_weights, weighted_distance
from affectdyn.stats.pvalues import resampled_p
from affectdyn.stats.resampling import batch_sizes


def fits_table(
    outcomes: Sequence[Outcome], gradients: MapSpace | None, repetition_time: float
) -> pd.DataFrame:
    """One row for each of `outcomes`, which are the data's and then the surrogates'."""
    means = np.array([one.fit.model.means for one in outcomes])
    distance = weighted_distance(gradients.coordinates(means)) if gradients else np.nan
    return pd.DataFrame(
        {
            "surrogate": range(len(outcomes)),
            "gradient_distance": distance,
            "dwell_time": [one.visits.overall_dwell * repetition_time for one in outcomes],
            "gain": [one.gain for one in outcomes],
            "converged": [one.fit.converged for one in outcomes],
        }
    )


def surrogate_p(column: pd.Series) -> float:
    """One-sided: is the data's value, the first in a column of `fits_table`, above the others?"""
    values = column.to_numpy(float)
    return resampled_p(values[0], values[1:])


def permutation_test(
    means: NDArray, gradients: MapSpace, n: int, rng: np.random.Generator
) -> tuple[float, NDArray]:
    """The paper's test of the distance: p, and the shuffled sets as (n, states, gradients)."""
    batches = batch_sizes(n, 1000)
    null = np.concatenate([gradients.coordinates(permuted_weights(means, b, rng)) for b in batches])
    observed = float(weighted_distance(gradients.coordinates(means)))
    return resampled_p(observed, weighted_distance(null)), null
