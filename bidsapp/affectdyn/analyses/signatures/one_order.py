"""Whether the data show that unnamed stimuli came in one order for everyone, each of them once.

Only then does holding out a stretch of time hold out its stimuli. The ratings must show the order,
and the brain must show no repeats. Where either is in doubt, the answer is no.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures.stimuli import FIXED_ORDER_SECONDS, GAP_SECONDS
from affectdyn.stats.resampling import unit_codes

MIN_AGREEMENT = 0.15
"""The mean r between two people's ratings. Habituation alone stays under it once trends are out."""
MIN_Z = 3.0
MAX_SUBGROUP_SHARE = 0.2
"""What subgroups agree on, over what everyone does. Counterbalanced orders give about 1."""
MAX_REPEATED_SHARE = 0.8
"""How much of a trial's pattern comes again. A sitcom gives up to 0.65, and repeated clips 1."""


def rated_in_one_order(trials: pd.DataFrame) -> bool:
    """Whether unrelated people's ratings agree over time, and not only within subgroups.

    `trials` has the columns of `samples.trial_table`.
    """
    if trials.groupby(["run", "place"])["start"].std().median() >= FIXED_ORDER_SECONDS:
        return False
    detrended = pd.concat(_without_habituation(run) for _, run in trials.groupby("source"))
    table = trials.assign(rating=detrended).pivot_table("rating", "unit", ["run", "place"])
    ratings = table.fillna(0).to_numpy()
    lengths = np.linalg.norm(ratings, axis=1)
    varies = lengths > 1e-9 * trials["rating"].abs().max()
    ratings, n = ratings[varies] / lengths[varies, None], int(varies.sum())
    if n < 2:
        return False
    pairs = (ratings @ ratings.T)[np.triu_indices(n, 1)]
    if pairs.mean() < MIN_AGREEMENT or pairs.sum() < MIN_Z * np.linalg.norm(pairs):
        return False
    # Subgroups are found in one half of the trials and measured in the other, so noise gives 0.
    first, second = map(_agreement_beyond_everyones, np.array_split(ratings, 2, axis=1))
    in_subgroups = 0.0
    for found_in, measured_in in ((first, second), (second, first)):
        subgroups = np.linalg.eigh(found_in)[1][:, -1]
        in_subgroups += subgroups @ measured_in @ subgroups
    return bool(in_subgroups < MAX_SUBGROUP_SHARE * (n - 1) * pairs.mean())


def without_trend(courses: NDArray) -> NDArray:
    """(times, courses) less a quadratic trend, which ratings of different things often share."""
    trend = np.vander(np.linspace(-1, 1, len(courses)), 3)
    return courses - trend @ np.linalg.lstsq(trend, courses)[0]


def _without_habituation(run: pd.DataFrame) -> pd.Series:
    """A run's ratings less a quadratic trend and the first trial's, which any order shares."""
    places = run["place"].to_numpy(float)
    trend = np.column_stack([np.vander(places / max(places.max(), 1), 3), places == 0])
    return run["rating"] - trend @ np.linalg.lstsq(trend, run["rating"].to_numpy(float))[0]


def _agreement_beyond_everyones(ratings: NDArray) -> NDArray:
    """(people, people): the products of two people's ratings, less those of the average pair."""
    products, others = ratings @ ratings.T, ~np.eye(len(ratings), dtype=bool)
    products = np.where(others, products - products[others].mean(), 0)
    products -= products.mean(axis=0)
    return products - products.mean(axis=1, keepdims=True)


def patterns_come_again(trials: pd.DataFrame, patterns: NDArray) -> bool:
    """Whether trials' patterns come again at other times, as those of repeated stimuli do.

    Each trial's closest match at another time is found in half of the people. In the other half,
    its likeness to that match is set against its likeness to itself. What goes with the rating is
    left out, since it comes again whenever the rating does.

    Parameters
    ----------
    trials : as `samples.trial_table` gives them, in one order for everyone
    patterns : (trials, parcels) mean activation
    """
    moments = [trials["run"], trials["place"]]
    odd = unit_codes(trials["unit"].to_numpy(str)) % 2 == 1
    halves = [pd.DataFrame(patterns)[rows].groupby(moments).mean() for rows in (odd, ~odd)]
    in_both = halves[0].index.intersection(halves[1].index)
    if in_both.empty:
        return False
    about = trials.groupby(moments)[["start", "stop", "rating"]].mean().loc[in_both]
    starts, stops, ratings = about.to_numpy(float).T
    first, second = (_apart_from(ratings, half.loc[in_both].to_numpy()) for half in halves)
    with_itself = np.sum(first * second, axis=1)
    if with_itself.sum() <= MIN_Z * np.linalg.norm(first * second):
        return False  # The stimuli have no patterns of their own that could be learnt.
    near = np.maximum(starts - stops[:, None], starts[:, None] - stops) < GAP_SECONDS
    with_match = 0.0
    for found_in, measured_in in ((first, second), (second, first)):
        lengths = np.maximum(np.linalg.norm(found_in, axis=1), 1e-12)
        matches = np.where(near, -np.inf, found_in @ found_in.T / lengths).argmax(axis=1)
        with_match += np.sum(measured_in * measured_in[matches]) / 2
    return bool(with_match > MAX_REPEATED_SHARE * with_itself.sum())


def _apart_from(ratings: NDArray, patterns: NDArray) -> NDArray:
    """Patterns less their mean, and less the one pattern that goes with the rating."""
    patterns = patterns - patterns.mean(axis=0)
    direction = (ratings - ratings.mean()) @ patterns
    direction /= max(np.linalg.norm(direction), 1e-12)
    return patterns - np.outer(patterns @ direction, direction)
