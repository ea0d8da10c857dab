"""Is any state a hub? The paper's Friedman test, and the test against shared-phase surrogates."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.emotion.nulls import Tally
from affectdyn.outputs.results import Result
from affectdyn.stats.pvalues import holm, resampled_p
from affectdyn.stats.ranks import friedman
from affectdyn.stats.resampling import mean_estimate


def hubs_above_null(tally: Tally, states: list[str], units: NDArray) -> list[Result]:
    """Does a state's hubness stand out from the others' more than it does in the surrogates?"""
    contrasts = tally.mean_hub_contrast()
    p = [resampled_p(contrasts[0, at], contrasts[1:, at]) for at in range(len(states))]
    return [
        Result.of(
            "hubness_above_null",
            state,
            mean_estimate(excess, units),
            statistic=contrast,
            p=own,
            p_corrected=corrected,
        )
        for state, excess, contrast, own, corrected in zip(
            states, tally.hub_excess.T, contrasts[0], p, holm(p), strict=True
        )
    ]


def friedman_of_hubs(
    hubness: NDArray, states: list[str], units: NDArray, least: int
) -> list[Result]:
    """On those who entered every state, with relatives averaged. Empty with under `least` units."""
    complete = ~np.isnan(hubness).any(axis=1)
    values = pd.DataFrame(hubness[complete]).groupby(units[complete]).mean().to_numpy()
    if len(values) < least:
        return []
    test = friedman(values)
    overall = Result(
        measure="hubness_friedman",
        term="all",
        statistic=test.chi2,
        p=test.p,
        p_corrected=test.p,
        n=int(complete.sum()),
    )
    return [overall] + [
        Result.of(
            "hubness_pair",
            f"{states[a]} vs {states[b]}",
            mean_estimate((hubness[:, a] - hubness[:, b])[complete], units[complete]),
            statistic=test.pair_z[a, b],
            p=test.pair_p[a, b],
            p_corrected=test.pair_p_corrected[a, b],
        )
        for a, b in combinations(range(len(states)), 2)
    ]
