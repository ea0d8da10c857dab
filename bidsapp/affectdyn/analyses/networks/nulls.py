"""A model's gradient distance and dwell times against their nulls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.models.hmm_nulls import Outcome, exceedance_p, ranked_dwell_p
from affectdyn.models.states_space import MapSpace, permuted_weights, weighted_distance
from affectdyn.stats.pvalues import resampled_p

TESTED = ["gradient_distance", "dwell_time"]


@dataclass(frozen=True)
class SurrogateTests:
    """One-sided: are the states farther out, and longer, than those of stationary signals?

    Attributes
    ----------
    fits : a row for the data, then one for each surrogate
    tests : by measure of `TESTED`, which form one family
    states : a row for each state's dwell time; these form another
    """

    fits: pd.DataFrame
    tests: pd.DataFrame
    states: pd.DataFrame

    @classmethod
    def of(
        cls, outcomes: Sequence[Outcome], gradients: MapSpace | None, repetition_time: float
    ) -> Self:
        """`outcomes` are the data's, and then the surrogates'."""
        means = np.array([one.fit.model.means for one in outcomes])
        distance = weighted_distance(gradients.coordinates(means)) if gradients else np.nan
        fits = pd.DataFrame(
            {
                "surrogate": range(len(outcomes)),
                "gradient_distance": distance,
                "dwell_time": [one.visits.overall_dwell * repetition_time for one in outcomes],
                "gain": [one.gain for one in outcomes],
                "converged": [one.fit.converged for one in outcomes],
            }
        )
        values = fits[TESTED].to_numpy(float)
        p, corrected = exceedance_p(values[0], values[1:])
        dwell = np.array([one.visits.dwell for one in outcomes]) * repetition_time
        names = ("surrogate_dwell_time", "p_dwell", "p_dwell_corrected")
        return cls(
            fits,
            pd.DataFrame({"p": p, "p_corrected": corrected}, TESTED),
            pd.DataFrame(dict(zip(names, ranked_dwell_p(dwell[0], dwell[1:]), strict=True))),
        )


def permutation_test(
    means: NDArray, gradients: MapSpace, n: int, rng: np.random.Generator
) -> tuple[float, NDArray]:
    """The paper's test of the distance: p, and the shuffled sets as (n, states, gradients)."""
    batches = [min(1000, n - done) for done in range(0, n, 1000)]
    null = np.concatenate([gradients.coordinates(permuted_weights(means, b, rng)) for b in batches])
    observed = float(weighted_distance(gradients.coordinates(means)))
    return resampled_p(observed, weighted_distance(null)), null
