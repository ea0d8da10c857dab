"""Null simulations of the signatures analysis."""

from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from affectdyn.analyses.signatures import accuracy, level_sizes, redundancy, training
from affectdyn.analyses.signatures.interpretation import feature_tables
from affectdyn.analyses.signatures.options import BAND
from affectdyn.analyses.signatures.same_stimuli import on_same_stimuli
from affectdyn.analyses.signatures.specificity import TOLERANCE_IN_SD
from affectdyn.extraction.denoising import Denoiser
from affectdyn.models import connectivity
from affectdyn.models.connectivity import window_means, window_scores
from affectdyn.models.svr import BalancedSVR, LinearSVR, NestedCVSVR
from affectdyn.models.svr_anatomy import ParcelFeatures, like
from affectdyn.models.svr_bootstrap import resample
from affectdyn.models.svr_validation import (
    Outcomes,
    cross_validate,
    cross_validated_statistic,
    forward_p,
)
from affectdyn.simulation.signatures import Planted, rated_study, slow_noise
from affectdyn.stages.workers import Workers
from affectdyn.stats import classification
from affectdyn.stats.prediction import CROSS_VALIDATED_VARIANCE
from affectdyn.stats.resampling import bootstrap_samples
from affectdyn.stats.tracking import TrackedRun, track
from calibration import Effect, Finding, Scenario, real_noise, shared_stimuli
from calibration.shared_stimuli import PAPERS, tracking_finding

PEOPLE, PARCELS = 15, 16


def _prediction_tests(recipe, features, outcomes, rng):
    folds, third = outcomes.folds(rng), outcomes.held_out_third(rng)
    learner = training.Learner(recipe, features.kernels)
    model = training.cross_validate(learner, outcomes.values, folds[None], third[None], Workers())
    null = cross_validated_statistic(*learner, outcomes, folds, outcomes.shuffled(19, rng))
    by_split = accuracy.split_scores(model.split_predicted, outcomes, third[None])
    held_out = outcomes[third], model.split_predicted[0, third]
    scores = features.activation[:, :5].mean(axis=1)
    rows = [
        *accuracy.validated_rows("", outcomes, model, by_split, null),
        *accuracy.fixed_rows("held_out", "", *held_out, 19, rng),
        *accuracy.fixed_rows("applied", "", outcomes, scores, 19, rng),
    ]
    own = features.touching(np.arange(PARCELS) == 0)
    fields = ("p", "estimate", "ci_low", "ci_high")
    p = {row["measure"]: Finding(*map(row.get, fields)) for row in rows if "p" in row}
    return p | {"cv_r (one parcel)": forward_p(BalancedSVR(), own, outcomes, folds)}


def _planted(planted):
    return Planted.first_parcels(PARCELS, 0.8 * planted, 0.6 * planted)


def prediction(rng, planted, slow):
    """Slow ratings pool neighbouring trials, so that drift tells their levels apart."""
    features, outcomes = rated_study(
        _planted(planted), PEOPLE, rng, memory=0.95 * slow, drift=1.0 * slow
    )
    recipe = NestedCVSVR(outcomes.units) if slow else LinearSVR((1, 1))
    return _prediction_tests(recipe, features, outcomes, rng)


def constant_ratings(rng, planted):
    """One sample each. Twins share their rating and, for unrelated reasons, their brain."""
    families = np.arange(2 * PEOPLE) // 2
    values = rng.normal(size=PEOPLE)[families] + 0.3 * rng.normal(size=2 * PEOPLE)
    activation, edges = (
        rng.normal(size=(PEOPLE, size))[families] + 0.5 * rng.normal(size=(2 * PEOPLE, size))
        for size in (PARCELS, PARCELS * (PARCELS - 1) // 2)
    )
    activation[:, :5] += 1.5 * planted * values[:, None]
    outcomes = Outcomes(values, np.arange(2 * PEOPLE), families)
    return _prediction_tests(BalancedSVR(), ParcelFeatures(activation, edges), outcomes, rng)


def rare_ratings(rng, planted, equal_sets=True):
    """High ratings are rare, and all parcels share slow noise."""
    truth, trial = _planted(planted), np.repeat(np.arange(38), 15)
    people = []
    for _ in range(2 * PEOPLE):
        rating = rng.choice(5, 38, p=[0.5, 0.25, 0.12, 0.08, 0.05])[trial]
        series = truth.series(rating / 4, rng) + slow_noise((len(trial), 1), 0.9, rng)
        levels = {one: rating == one for one in range(5) if np.sum(rating == one) >= 25}
        people.append(((series - series.mean(axis=0)) / series.std(axis=0), levels))
    who, values, volumes = np.transpose(
        [(at, one, m.sum()) for at, (_, levels) in enumerate(people) for one, m in levels.items()]
    )
    uneven, rows = equal_sets and level_sizes.size_follows_rating(values, volumes, who), []
    for series, levels in people:
        masks = list(levels.values())
        sets = level_sizes.equal_sets(masks, trial, 25, rng) if uneven else [[m] for m in masks]
        rows += map(partial(level_sizes.level_features, series), masks, sets)
    features = ParcelFeatures(*map(np.array, zip(*rows, strict=True)))
    return _prediction_tests(BalancedSVR(0.5, 0.1), features, Outcomes(values * 1.0, who, who), rng)


def rare_ratings_as_in_the_paper(rng, planted):
    return {"cv_r (equal_sets = false)": rare_ratings(rng, planted, equal_sets=False)["cv_r"].p}


def trained_conditions(rng, planted):
    """The two conditions are the high and the low ratings on which the signature is trained."""
    features, outcomes = rated_study(_planted(planted), PEOPLE, rng)
    p = {}
    for name, recipe in (("activation", LinearSVR((1, 0))), ("combined", BalancedSVR(0.5, 0.1))):
        scores = cross_validate(recipe, features.kernels, outcomes.values, outcomes.folds(rng))
        low, high = scores.reshape(PEOPLE, 2, 2).mean(axis=2).T
        found = classification.contrast(high, low, np.arange(PEOPLE), CROSS_VALIDATED_VARIANCE)
        p[f"condition_difference ({name})"] = found.p
        p[f"forced_choice ({name})"] = found.forced_choice_p
    return p


def differences(rng, planted, signal):
    """Two feature sets that predict equally well, each with noise of its own."""
    first, outcomes = rated_study(
        Planted.first_parcels(PARCELS, signal + 0.5 * planted, 0), 24, rng
    )
    second, _ = rated_study(Planted.first_parcels(PARCELS, signal, 0), 24, rng)
    thirds = np.array([outcomes.held_out_third(rng) for _ in range(30)])
    scores = []
    for kernels in (first.kernels, second.kernels):
        fits = (BalancedSVR(1, 0.1).fit(kernels, outcomes.values, ~third) for third in thirds)
        predicted = np.array([fit.predict(kernels) for fit in fits])
        scores.append(accuracy.split_scores(predicted, outcomes, thirds))
    return {row["measure"]: row["p"] for row in accuracy.difference_rows("", *scores, 24)}


def _two_networks(features, outcomes, rng):
    """The test between the first half of the parcels and the second, over 100 splits."""
    thirds = np.array([outcomes.held_out_third(rng) for _ in range(100)])
    whole = BalancedSVR(0.5, 0.1).fit(features.kernels, outcomes.values, ~thirds[0])
    first, parts = np.arange(PARCELS) < PARCELS // 2, {}
    for name, own in (("first", first), ("second", ~first)):
        kernels = features.among(~own), features.touching(own)
        parts[name] = redundancy.variance_by_split([whole] * 100, thirds, outcomes.values, *kernels)
    return {"variance_differences": redundancy.network_differences(parts)["p"].item()}


def _in_two_networks(signal, planted):
    """(parcels,) activations: three parcels of each network have the signal."""
    index = np.arange(PARCELS)
    return (index % (PARCELS // 2) < 3) * (signal + 0.5 * planted * (index < PARCELS // 2))


def equal_networks(rng, planted, signal):
    truth = Planted(_in_two_networks(signal, planted), np.zeros(PARCELS, bool), 1, 0)
    return _two_networks(*rated_study(truth, 24, rng), rng)


def equal_networks_at_rest(rng, planted):
    """Real rest. Each person's parcels are drawn afresh, so that neither network is the noisier."""
    rows, people = [], np.arange(24).repeat(4)
    for run in real_noise.draw(rng, "rest41", 24):
        levels = np.repeat(rng.permutation(16) // 4, 12)
        series = run.parcels[: len(levels), rng.choice(100, PARCELS, replace=False)]
        series = series + np.outer(levels / 3, _in_two_networks(0.3, 2 * planted))
        rows += [connectivity.features(series[levels == level]) for level in range(4)]
    features = ParcelFeatures(*map(np.array, zip(*rows, strict=True)))
    return _two_networks(features, Outcomes(np.tile(np.arange(4.0), 24), people, people), rng)


def core_features(rng, planted):
    """With no signal at all, any discovery is false, so its rate is the false discovery rate."""
    features, outcomes = rated_study(_planted(planted), PEOPLE, rng, memory=0.8, drift=0.5)
    fit = NestedCVSVR(outcomes.units).fit(features.kernels, outcomes.values, np.ones(4 * PEOPLE))
    draws = bootstrap_samples(outcomes.units, 200, rng)
    resampled = resample(like(fit), features.kernels, outcomes.values, draws)
    tables, p = feature_tables(fit, features, outcomes, [resampled]), {}
    for name, table in zip(("parcels", "edges"), tables, strict=True):
        p[f"core_{name} (any)"] = float(not table["core"].any())
        p[f"core_{name} (any in the encoding map)"] = table["encoding_q"].min()
    return p


def tracking(rng, planted, own_ratings):
    """Everyone's brain follows the film, in a way that has nothing to do with the rating."""
    volumes, truth = 200, Planted.first_parcels(11, 0.9, 0.7)
    weights = truth.active[None] * 1.0, np.isin(np.arange(55), truth.edges)[None] * 1.0

    def slow():
        if own_ratings:
            return gaussian_filter1d(rng.normal(size=3 * volumes), 12)[volumes:-volumes] * 6
        return np.cumsum(rng.normal(size=volumes)) / 6

    rating, runs = slow(), []
    felt = rating if planted else slow()
    for person in range(4):
        kept = rng.random(volumes) > 0.05
        series = truth.series((felt - felt.min()) / np.ptp(felt), rng)
        denoiser = Denoiser(kept, 2.0, BAND, np.empty((kept.sum(), 0)))
        series[kept], series[~kept] = denoiser.clean(series[kept], standardise=True), np.nan
        dots = series @ weights[0].T
        scores = np.hstack([window_scores(series, *weights, 2.0), window_means(dots, 2.0), dots])
        runs.append(TrackedRun(scores, rating + 0.4 * own_ratings * slow(), str(person), "film"))
    found = track(runs, 99, rng)
    return {
        f"{measure} ({kind})": tracking_finding(r[:, column])
        for measure, r in (("tracking_r", found.within), ("tracking_group_r", found.group))
        for column, kind in enumerate(("trained signature", "map", "map, by volume"))
    }


def trained_tracking(rng, planted):
    """The film that is tracked also trains the signature, on the quartiles of its rating."""
    rating, people = slow_noise((120,), 0.9, rng), np.arange(8)
    series = slow_noise((120, len(people), PARCELS), 0.6, rng).transpose(1, 0, 2)
    series[..., :5] += 0.3 * planted * rating[:, None]
    levels = rating.argsort().reshape(4, -1)
    means, who = series[:, levels].mean(axis=2).reshape(-1, PARCELS), people.repeat(4)
    values, runs = np.tile(rating[levels].mean(axis=1), len(people)), []
    for person in people:
        fit = LinearSVR((1,)).fit((means @ means.T)[None], values, who != person)
        scores = series[person] @ fit.weights(0, means)
        runs.append(TrackedRun(scores[:, None], rating, str(person), "film"))
    found = track(runs, 99, rng).widened(np.array([CROSS_VALIDATED_VARIANCE]))
    return {
        measure: tracking_finding(r[:, 0])
        for measure, r in (("tracking_r", found.within), ("tracking_group_r", found.group))
    }


def conditions(rng, planted):
    """Conditions differ in arousal. One score ignores that; the other follows arousal alone."""
    units = np.arange(20) // 2
    arousal = rng.normal(size=(20, 2, 12)) + np.array([0.8, 0])[:, None]
    noise = (
        slow_noise((12, 20, 2), 0.5, rng).transpose(1, 2, 0)
        + rng.normal(size=(10, 2, 1))[units] / 3
    )
    plain = noise + planted * np.array([1.0, 0])[:, None]
    matched = []
    for scores, own in zip(plain + arousal, arousal, strict=True):
        rows = classification.match(*own, TOLERANCE_IN_SD * arousal.std())
        matched.append(
            [side[at].mean() if len(at) else 0 for side, at in zip(scores, rows, strict=True)]
        )
    p = {}
    for prefix, means in (("", plain.mean(axis=2)), ("matched_", np.array(matched))):
        found = classification.contrast(*means.T, units)
        p |= {
            f"{prefix}condition_difference": found.p,
            f"{prefix}forced_choice": found.forced_choice_p,
        }

    return p | {"mantel_r": _mantel(rng.normal(size=(20, 4)), planted, units, rng)}


def _mantel(noise, planted, units, rng):
    """Four conditions differ in arousal, and the scores follow that only where it is planted."""
    arousal = np.array([7, 7, 6, 4.5]) + 0.5 * rng.normal(size=noise.shape)
    each = classification.own_mantel_r(noise + planted * arousal, arousal)
    found = classification.mean_test(each, units)
    return Finding(found.p, *found[:3])


def at_rest(rng, planted):
    """Real rest, cut into 16 made-up trials of four rating levels, in each person's own order."""
    parcels, rows = rng.choice(100, PARCELS, replace=False), []
    for run in real_noise.draw(rng, "rest41", PEOPLE):
        levels = np.repeat(rng.permutation(16) // 4, 12)
        series = run.parcels[: len(levels), parcels].copy()
        series[:, :5] += 0.2 * planted * levels[:, None]
        rows += [connectivity.features(series[levels == level]) for level in range(4)]
    found = ParcelFeatures(*map(np.array, zip(*rows, strict=True)))
    people = np.arange(PEOPLE)
    outcomes = Outcomes(np.tile(np.arange(4.0), PEOPLE), people.repeat(4), people.repeat(4))
    tests = _prediction_tests(BalancedSVR(0.5, 0.1), found, outcomes, rng)
    of_map = found.activation[:, :5].mean(axis=1).reshape(PEOPLE, 4)
    trained = cross_validate(BalancedSVR(), found.kernels, outcomes.values, outcomes.folds(rng))
    for name, scores, inflation in (
        ("map", of_map, 1),
        ("trained signature", trained.reshape(PEOPLE, 4), CROSS_VALIDATED_VARIANCE),
    ):
        pair = classification.contrast(scores[:, 3], scores[:, 0], people, inflation)
        tests[f"condition_difference ({name})"] = Finding(pair.p, *pair[:3])
        tests[f"forced_choice ({name})"] = pair.forced_choice_p
    noise = found.activation[:, 5:].mean(axis=1).reshape(PEOPLE, 4)
    return tests | {"mantel_r": _mantel(noise / noise.std(), planted, people, rng)}


def _sitcom(name, seconds, names):
    def simulate(rng, planted):
        return shared_stimuli.sitcom(rng, 0.15 * planted, seconds, names)

    return Scenario(f"sitcom12, {name}", simulate, (PAPERS,), real=True, studies=200)


def _scenes(order, shuffled):
    def simulate(rng, planted):
        return shared_stimuli.named_scenes(rng, 0.15 * planted, shuffled=shuffled)

    name = f"sitcom12 cut into named clips {order}, with a made-up continuous rating"
    return Scenario(name, simulate, (PAPERS,), real=True, studies=200)


def _shuffled_for_a_map(n_seen):
    def simulate(rng, planted):
        return shared_stimuli.shuffled_for_a_map(rng, 0.15 * planted, n_seen)

    return Scenario(f"sitcom12, a map and {n_seen} of 24 shuffled clips", simulate, real=True)


def _unnamed(name, study, *tests, real=False):
    return Scenario(name, *shared_stimuli.unnamed(study, tests), real=real, studies=50)


def _mediation(zero, real):
    def simulate(rng, planted):
        return shared_stimuli.mediated(rng, 0.3 * planted, zero, real)

    noise = "sitcom12" if real else "shared stimuli"
    return Scenario(f"{noise}, with path {zero} of a mediation at zero", simulate, real=real)


LEADING = ("new_stimuli_r", "tracking_r", "condition_difference")
_OF_TRIALS = "new_stimuli_r", "trial_r", "level_difference", "mediation"
INSTEAD = {on_same_stimuli(one): one for one in (*_OF_TRIALS, "tracking_r", "tracking_group_r")}
INSTEAD["cv_within_r"] = "new_stimuli_r"
SCENARIOS = [
    Scenario("unrelated ratings; concatenated", partial(prediction, slow=False)),
    Scenario("slow ratings and a drifting brain; combined", partial(prediction, slow=True)),
    Scenario("one constant rating each, in twins", constant_ratings),
    Scenario("two feature sets, equally weak", partial(differences, signal=0.1)),
    Scenario("two feature sets, equally strong", partial(differences, signal=0.3)),
    Scenario("two networks, equally weak", partial(equal_networks, signal=0.1), studies=200),
    Scenario("two networks, equally strong", partial(equal_networks, signal=0.4), studies=200),
    Scenario(
        "two networks of rest41, with one signal", equal_networks_at_rest, real=True, studies=200
    ),
    Scenario("rare high ratings and shared slow noise", rare_ratings),
    Scenario(
        "the same, with the paper's features",
        rare_ratings_as_in_the_paper,
        ("cv_r (equal_sets = false)",),
    ),
    Scenario("conditions of the trials that trained the signature", trained_conditions),
    Scenario("no parcel or edge carries the rating", core_features),
    Scenario("one random-walk rating for all", partial(tracking, own_ratings=False)),
    Scenario("each viewer's own smooth rating of one film", partial(tracking, own_ratings=True)),
    Scenario("a film that also trained the signature", trained_tracking),
    Scenario("conditions that differ only in arousal, in twins", conditions),
    Scenario("rest41 with made-up trials", at_rest, real=True, studies=300),
    _sitcom("a made-up continuous rating that viewers half share", 10, ("combined",)),
    _sitcom("the same kind of rating cut into trials", 20, ("activation", "connectivity")),
    Scenario(
        "pain33 with made-up ratings that people half share",
        lambda rng, planted: shared_stimuli.heat(rng, 0.3 * planted),
        (PAPERS,),
        real=True,
        studies=100,
    ),
    Scenario(
        "shared clips in shuffled order",
        shared_stimuli.clips,
        (PAPERS,),
        studies=200,
        effect=Effect(
            0.15,
            "SD in 10 parcels for each SD of the rating",
            "12 participants, 38 clips",
            studies=20,
        ),
    ),
    _scenes("in shuffled order", shuffled=True),
    _scenes("in one order", shuffled=False),
    _shuffled_for_a_map(24),
    _shuffled_for_a_map(12),
    Scenario(
        "a map and a rating that step with 12 clips",
        lambda rng, planted: shared_stimuli.stepping_clips(rng, 1.5 * planted),
    ),
    Scenario(
        "sitcom12 cut into six named films, one for each run",
        lambda rng, planted: shared_stimuli.named_films(rng, 0.15 * planted),
        (PAPERS,),
        real=True,
        studies=200,
    ),
    _unnamed(
        "unnamed clips in shuffled order",
        shared_stimuli.clips,
        "new_stimuli_r (activation)",
        "new_stimuli_r (map)",
        "trial_r (activation)",
        "level_difference (activation, high vs low)",
        "mediation (activation)",
    ),
    _unnamed(
        "sitcom12 cut into unnamed clips in shuffled order",
        shared_stimuli.named_scenes,
        "tracking_r (in the training film)",
        "tracking_group_r (in the training film)",
        real=True,
    ),
    *(_mediation(zero, real) for zero in "ab" for real in (False, True)),
]
