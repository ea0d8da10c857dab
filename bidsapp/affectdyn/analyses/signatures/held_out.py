"""Train signatures without a block of stimuli as well as without a fold of participants.

A signature that is tested on new viewers of the clips that trained it can succeed by knowing the
clips, whatever the rating means. Only a score of a clip that it has never met says that it has
learnt the experience.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affectdyn.analyses.signatures.level_sizes import equal_sets, level_features
from affectdyn.analyses.signatures.samples import quartiles
from affectdyn.analyses.signatures.signature import Blocks, Signature
from affectdyn.analyses.signatures.stimuli import NO_BLOCK
from affectdyn.models.svr import Recipe
from affectdyn.models.svr_anatomy import ParcelFeatures
from affectdyn.stats.permutation import Untestable

MIN_TRAINING_UNITS = 3


class RatedSeries(NamedTuple):
    """One participant's runs, end to end.

    Attributes
    ----------
    series : (volumes, parcels)
    runs : (volumes,) the run of each
    trials : (volumes,) each one's row among all participants' rated trials, or −1
    unit : their family, or else themselves
    fold : their fold of participants
    """

    series: NDArray
    runs: NDArray
    trials: NDArray
    unit: str
    fold: int


class Pooling(NamedTuple):
    """How trials are pooled into samples. With `rng`, connectivity is measured on equal sets."""

    quartiles: bool
    min_volumes: int
    rng: Callable[[], np.random.Generator] | None = None


def fit_block(
    people: Sequence[RatedSeries],
    ratings: NDArray,
    usable: NDArray,
    pooling: Pooling,
    recipes: Callable[[NDArray], Mapping[str, Recipe]],
    labels: list[str],
) -> dict[str, list[Signature]]:
    """By feature set, a signature for each fold of participants, trained on the `usable` trials.

    Parameters
    ----------
    ratings, usable : (trials,) of all participants
    recipes : gives the feature sets, for the (samples,) units
    """
    rng = pooling.rng() if pooling.rng else None
    rows, owners = [], []
    for person in people:
        own = _samples(person, ratings, usable, pooling, rng)
        rows += own
        owners += [person] * len(own)
    units = np.array([person.unit for person in owners])
    folds = np.array([person.fold for person in owners])
    n_folds = max(person.fold for person in people) + 1
    if min(len(set(units[folds != fold])) for fold in range(n_folds)) < MIN_TRAINING_UNITS:
        raise Untestable("too few rated volumes are left to train on once a block is held out")
    activation, connectivity, values = map(np.array, zip(*rows, strict=True))
    features = ParcelFeatures(activation, connectivity)
    means = Blocks(activation.mean(axis=0), connectivity.mean(axis=0))
    signatures = {}
    for name, recipe in recipes(units).items():
        fit = partial(recipe.fit, features.kernels, values)
        fits = [fit(folds != fold) for fold in range(n_folds)]
        signatures[name] = Signature.of_several(fits, features, [means] * n_folds, labels)
    return signatures


def _samples(
    person: RatedSeries,
    ratings: NDArray,
    usable: NDArray,
    pooling: Pooling,
    rng: np.random.Generator | None,
) -> list[tuple[NDArray, NDArray, float]]:
    """The activation, connectivity and mean rating of each level of a person's usable trials."""
    used = (person.trials >= 0) & usable[person.trials]
    series, runs, trials = person.series[used], person.runs[used], person.trials[used]
    if not used.any():
        return []
    # A run's mean was taken out over all its volumes, so the rest of a run mirrors the held-out
    # part. Centring it again on the training volumes removes that trace of the test.
    for run in np.unique(runs):
        series[runs == run] -= series[runs == run].mean(axis=0)
    own = np.unique(trials)
    levels = quartiles(ratings[own]) if pooling.quartiles else ratings[own]
    members = [own[levels == level] for level in np.unique(levels)]
    members = [one for one in members if np.isin(trials, one).sum() >= pooling.min_volumes]
    masks = [np.isin(trials, one) for one in members]
    sets = [[mask] for mask in masks]
    if rng and masks:
        sets = equal_sets(masks, trials, pooling.min_volumes, rng)
    return [
        (*level_features(series, mask, own_sets), ratings[one].mean())  # type: ignore[misc]
        for one, mask, own_sets in zip(members, masks, sets, strict=True)
    ]


def own_block(scores: NDArray, blocks: NDArray) -> NDArray:
    """(rows,): each row's score under the model of its own block.

    Each model's scores are taken as departures from its own mean, because a model's level mirrors
    the ratings that it did not see. A model that has no such score counts as giving that mean.

    Parameters
    ----------
    scores : (rows, models) of one participant
    blocks : (rows,) the model of each row. A row with `NO_BLOCK` gets no score.
    """
    known = ~np.isnan(scores)
    if not known.any():
        return np.full(len(scores), np.nan)
    means = np.nansum(scores, axis=0) / np.maximum(known.sum(axis=0), 1)
    departures = np.nan_to_num(scores - means)[np.arange(len(scores)), blocks]
    scored = known.any(axis=1) & (blocks != NO_BLOCK)
    return np.where(scored, departures + means[known.any(axis=0)].mean(), np.nan)
