"""The stages that train signatures: on everyone, in folds, and on shuffled ratings.

Each gives None where an earlier stage found nothing to train on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures import held_out, memory
from affectdyn.analyses.signatures import samples as sampling
from affectdyn.analyses.signatures.derivatives import RunData, all_runs, preprocessing_of
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.rated import RatedSamples
from affectdyn.analyses.signatures.same_stimuli import Shown
from affectdyn.analyses.signatures.scoring import HeldOutSignatures
from affectdyn.analyses.signatures.signature import Blocks, Signature, TrainedSignatures
from affectdyn.analyses.signatures.stimuli import GAP_SECONDS
from affectdyn.analyses.signatures.trials import rated_trial_of_volume
from affectdyn.errors import listing
from affectdyn.models import svr_validation as validation
from affectdyn.models.connectivity import MIN_WINDOW_VOLUMES
from affectdyn.models.svr import MIXES, LinearSVR, NestedCVSVR, Recipe, SVRFit, gram
from affectdyn.models.svr_anatomy import ParcelFeatures
from affectdyn.models.svr_validation import Outcomes
from affectdyn.spaces import image_like
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings
from affectdyn.stages.workers import Workers
from affectdyn.stats.pvalues import resampled_p

VOXELWISE = "voxelwise"
PLAINLY_LARGE_P = 0.15


class Learner(NamedTuple):
    """How one feature set is trained, and its (blocks, samples, samples) kernels."""

    recipe: Recipe
    kernels: NDArray


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The ratings, and by name each feature set that is to predict them."""

    outcomes: Outcomes
    learners: dict[str, Learner]
    findings: Findings


@dataclass(frozen=True, eq=False)
class CrossValidated:
    """One feature set's models.

    Attributes
    ----------
    of_everyone : the model of all participants
    fold_fits : the models of the first split into folds
    predicted : (repeats, samples) out-of-fold predictions
    split_fits : the model of each split into two thirds and a held-out third
    split_predicted : (splits, samples), to be read at the held-out samples only
    """

    of_everyone: SVRFit
    fold_fits: list[SVRFit]
    predicted: NDArray
    split_fits: list[SVRFit]
    split_predicted: NDArray


@dataclass(frozen=True, eq=False)
class Validation:
    """All feature sets' models.

    Attributes
    ----------
    folds : (samples,) the first split into folds
    thirds : (splits, samples), True for the held-out third
    """

    data: TrainingData
    folds: NDArray
    thirds: NDArray
    models: dict[str, CrossValidated]


def compute_features(cohort: Cohort, rated: RatedSamples | None) -> ParcelFeatures | None:
    """Each sample's activation and connectivity."""
    if rated is None or not rated.trainable:
        return None
    return sampling.parcel_features(rated.people, rated.samples, rated.labels)


def _recipes(cohort: Cohort, units: NDArray) -> dict[str, Recipe]:
    mix = cohort.settings.options(SignatureOptions).mix
    return recipes(units, mix, int(cohort.rng("inner folds").integers(2**32)))


def recipes(units: NDArray, mix: float | None = None, seed: int = 0) -> dict[str, Recipe]:
    """The four ways to train on parcels' activation and connectivity."""
    return {
        "activation": LinearSVR((1, 0)),
        "connectivity": LinearSVR((0, 1)),
        "concatenated": LinearSVR((1, 1)),
        "combined": NestedCVSVR(units, seed, MIXES if mix is None else (mix,)),
    }


def gather(
    cohort: Cohort, rated: RatedSamples | None, features: ParcelFeatures | None
) -> TrainingData | None:
    """Reduce the features to kernels. The voxelwise signature's weights are written here."""
    if rated is None or features is None:
        return None
    options, findings = cohort.settings.options(SignatureOptions), Findings(cohort)
    learners = {
        name: Learner(recipe, features.kernels)
        for name, recipe in _recipes(cohort, rated.outcomes.units).items()
    }
    if options.voxelwise and rated.first_run.record.has_places and not rated.facts.continuous:
        with findings.or_note("No voxelwise signature was trained"):
            learners[VOXELWISE] = _voxelwise(rated, findings)
    return TrainingData(rated.outcomes, learners, findings)


def _voxelwise(rated: RatedSamples, findings: Findings) -> Learner:
    features, mask = sampling.voxel_features(rated.people, rated.samples)
    learner = Learner(LinearSVR((1,)), gram(features)[None])
    fit = learner.recipe.fit(learner.kernels, rated.outcomes.values, np.ones(len(features), bool))
    weights = np.zeros(mask.shape, np.float32)
    weights[np.asarray(mask.dataobj) > 0] = fit.weights(0, features)
    findings.image(
        "voxelwise_weights",
        image_like(mask, weights),
        "Weights of the voxelwise signature, trained on all participants. Give it to "
        "--signature to apply it in another study.",
    )
    return learner


def validate(cohort: Cohort, data: TrainingData | None) -> Validation | None:
    """Fit each feature set to everyone, in repeated folds, and in repeated splits."""
    if data is None:
        return None
    options, outcomes = cohort.settings.options(SignatureOptions), data.outcomes
    folds = np.array([_folds(cohort, outcomes, repeat) for repeat in range(options.repeats)])
    thirds = np.array(
        [outcomes.held_out_third(cohort.rng("third", str(n))) for n in range(options.splits)]
    )
    workers = Workers(cohort.settings.nprocs)
    models = {
        name: cross_validate(learner, outcomes.values, folds, thirds, workers)
        for name, learner in data.learners.items()
    }
    return Validation(data, folds[0], thirds, models)


def _folds(cohort: Cohort, outcomes: Outcomes, repeat: int = 0) -> NDArray:
    return outcomes.folds(cohort.rng("folds", str(repeat)))


def cross_validate(
    learner: Learner, ratings: NDArray, folds: NDArray, thirds: NDArray, workers: Workers
) -> CrossValidated:
    """`folds` is (repeats, samples), and `thirds` is (splits, samples)."""
    recipe, kernels = learner
    fit = partial(recipe.fit, kernels, ratings)
    fit_folds = partial(validation.fit_folds, recipe, kernels, ratings)
    fits = list(workers.map(fit_folds, list(folds), "signatures, cross-validation"))
    predicted = [
        validation.predict_folds(own, kernels, split)
        for own, split in zip(fits, folds, strict=True)
    ]
    split_fits = list(workers.map(fit, list(~thirds), "signatures, repeated splits"))
    return CrossValidated(
        fit(np.ones(len(ratings), bool)),
        fits[0],
        np.array(predicted),
        split_fits,
        np.array([one.predict(kernels) for one in split_fits]),
    )


def refit(
    cohort: Cohort, validated: Validation | None, shuffles: range, first: Mapping[str, NDArray]
) -> dict[str, NDArray]:
    """Each feature set's statistic under these shuffles, with all training and tuning repeated.

    `first` is the result of the first shard. A feature set whose p is plainly large by then gets no
    more shuffles.
    """
    if validated is None:
        return {}
    outcomes, folds = validated.data.outcomes, validated.folds
    total = cohort.settings.options(SignatureOptions).permutations
    shuffled, nulls = outcomes.shuffled(total, cohort.rng("shuffles"))[shuffles], {}
    for name, learner in validated.data.learners.items():
        observed = float(outcomes.statistic(validated.models[name].predicted[0], outcomes.values))
        if name not in first or resampled_p(observed, first[name]) <= PLAINLY_LARGE_P:
            nulls[name] = validation.cross_validated_statistic(*learner, outcomes, folds, shuffled)
    return nulls


def without_stimuli(
    cohort: Cohort, rated: RatedSamples | None, data: TrainingData | None
) -> HeldOutSignatures | None:
    """Train each fold's signatures again without each block of stimuli."""
    if rated is None or data is None or not rated.facts.within:
        return None
    findings, options = Findings(cohort), cohort.settings.options(SignatureOptions)
    outcomes, trials = rated.outcomes, rated.trials
    fold_of = dict(zip(outcomes.participants, _folds(cohort, outcomes), strict=True))
    people = [
        _rated_series(rated.people[subject], trials, rated.labels, fold)
        for subject, fold in fold_of.items()
    ]
    # A window reaches beyond its centre, and must not reach what its model was trained on.
    tracked = any(run.rating is not None for run in all_runs(rated.people))
    gap = GAP_SECONDS + (options.window / 2 if tracked else 0)
    pooling = held_out.Pooling(
        rated.facts.quartiles,
        max(options.min_volumes // 2, MIN_WINDOW_VOLUMES),
        partial(cohort.rng, "equal sets") if rated.facts.equal_sets else None,
    )
    ratings, make = trials["rating"].to_numpy(float), partial(_recipes, cohort)

    def fit(usable: NDArray) -> dict[str, list[Signature]]:
        return held_out.fit_block(people, ratings, usable, pooling, make, rated.labels)

    unnamed = trials["stimulus"].isna()
    if rated.blocks.named and unnamed.any():
        findings.notes.append(
            f"{unnamed.sum()} trial(s) name no stimulus, so the tests on new stimuli neither train "
            f"on them nor score them. They are in {listing(trials['source'][unnamed], most=3)}."
        )
    by_block = []
    with findings.or_note("The signatures were not tested on new stimuli"):
        usable = list(rated.blocks.training_trials(trials, gap))
        workers = Workers(memory.blocks_at_once(cohort))
        by_block = list(workers.map(fit, usable, "signatures, blocks of stimuli"))
    return HeldOutSignatures(rated.blocks, by_block, findings)


def _rated_series(
    runs: Sequence[RunData], trials: pd.DataFrame, labels: list[str], fold: int
) -> held_out.RatedSeries:
    series, positions, rows = [], [], []
    for position, run in enumerate(runs):
        own = trials[trials["source"] == run.record.source]
        owners = rated_trial_of_volume(run.rated, run.kept)
        series.append(run.series(labels)[owners >= 0].astype(np.float32))
        rows.append(own.index[np.searchsorted(own["row"], owners[owners >= 0])])
        positions.append(np.full(len(rows[-1]), position))
    unit = trials.loc[trials["subject"] == runs[0].record.subject, "unit"].iloc[0]
    return held_out.RatedSeries(
        np.vstack(series), np.concatenate(positions), np.concatenate(rows), unit, fold
    )


def as_signatures(
    cohort: Cohort,
    rated: RatedSamples | None,
    features: ParcelFeatures | None,
    validated: Validation | None,
) -> TrainedSignatures | None:
    """The models on parcels as weights, which can score any run."""
    if rated is None or features is None or validated is None:
        return None
    folds, outcomes = validated.folds, rated.outcomes
    blocks = features.activation, features.connectivity
    means = [
        Blocks(*(one.mean(axis=0, where=(folds != fold)[:, None], dtype=float) for one in blocks))
        for fold in range(-1, folds.max() + 1)
    ]
    of_everyone, by_fold = {}, {}
    for name, model in validated.models.items():
        if name != VOXELWISE:
            fits = [model.of_everyone, *model.fold_fits]
            signatures = Signature.of_several(fits, features, means, rated.labels)
            of_everyone[name], by_fold[name] = signatures[0], signatures[1:]
    return TrainedSignatures(
        cohort.label,
        *Shown.to(rated.people, cohort.task),
        preprocessing_of(cohort),
        of_everyone,
        by_fold,
        dict(zip(outcomes.participants.tolist(), folds.tolist(), strict=True)),
        dict(zip(outcomes.units.tolist(), folds.tolist(), strict=True)),
    )
