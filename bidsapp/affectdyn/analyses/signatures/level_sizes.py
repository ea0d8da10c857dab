"""Keep the number of trials at a rating level from standing in for the rating.

A correlation over few trials misses the slow changes between trials, so its expectation depends on
how many there are. Where high ratings are rare, connectivity would predict them in a brain that has
nothing to do with them, and shuffling the levels' ratings would not show it. The levels of one
participant are therefore measured on sets of equally many trials.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from affectdyn.models import connectivity

MAX_TREND = 0.1


def size_follows_rating(ratings: ArrayLike, volumes: ArrayLike, participants: ArrayLike) -> bool:
    """Whether, within participants, 1 ÷ volumes changes by over 10% for each SD of the rating."""
    table = pd.DataFrame({"rating": ratings, "rarity": 1 / np.asarray(volumes)})
    own = table - table.groupby(np.asarray(participants)).transform("mean")
    trend = abs((own["rating"] * own["rarity"]).mean())
    spread = max(own["rating"].std(ddof=0), 1e-9 * table["rating"].abs().max())
    return bool(trend > MAX_TREND * spread * table["rarity"].mean())


def equal_sets(
    levels: Sequence[NDArray], trial: NDArray, min_volumes: int, rng: np.random.Generator
) -> list[list[NDArray]]:
    """Deal each of one participant's levels into random sets of as many trials as the rarest has.

    Levels and sets are masks of volumes, and `trial` labels each volume. The last set is filled
    from the first. A set needs `min_volumes`; a level with no such set stays whole.
    """
    members = [rng.permutation(np.unique(trial[level])) for level in levels]
    size, sets = min(map(len, members)), []
    for level, own in zip(levels, members, strict=True):
        dealt = np.resize(own, (-(-len(own) // size), size))
        masks = [level & np.isin(trial, chosen) for chosen in dealt]
        sets.append([mask for mask in masks if mask.sum() >= min_volumes] or [level])
    return sets


def level_features(series: NDArray, level: NDArray, sets: Sequence[NDArray]) -> tuple[NDArray, ...]:
    """The level's mean activation, and its connectivity averaged over its sets."""
    edges = sum(connectivity.features(series[mask])[1] for mask in sets) / np.float32(len(sets))
    return series[level].mean(axis=0), np.asarray(edges)
