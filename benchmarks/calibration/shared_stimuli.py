"""Studies of the signatures analysis in which people share a film or clips."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from affectdyn.analyses.signatures import held_out, training
from affectdyn.analyses.signatures.clips import CLIP_VARIANCE, in_one_order
from affectdyn.analyses.signatures.continuous import segments
from affectdyn.analyses.signatures.same_stimuli import on_same_stimuli
from affectdyn.analyses.signatures.samples import quartiles
from affectdyn.analyses.signatures.signature import Scorer
from affectdyn.analyses.signatures.stimuli import StimulusBlocks
from affectdyn.analyses.signatures.trial_tests import HELD_OUT_VARIANCE, LEVEL_PAIRS, rating_levels
from affectdyn.models.connectivity import window_means
from affectdyn.models.single_trials import event_regressors, trial_estimator
from affectdyn.models.svr import LinearSVR, gram
from affectdyn.models.svr_validation import Outcomes, cross_validated_statistic
from affectdyn.simulation.signatures import slow_noise
from affectdyn.stats.prediction import CROSS_VALIDATED_VARIANCE, null_interval
from affectdyn.stats.pvalues import resampled_p
from affectdyn.stats.resampling import assign_folds
from affectdyn.stats.tracking import TrackedRun, track
from affectdyn.stats.trial_effects import (
    TrialDesign,
    mediation,
    trial_correlation,
    trial_difference,
)
from calibration import Finding, measure_of, real_noise

LAG, ACTIVE = 5.0, 10
PAPERS = "cv_within_r (shared stimuli)"


def tested(runs, repetition_time, names, rng, *, single_trials=False, continuous=None):
    """The tests of a study, given as (subject, series, trials) for each run.

    Trials have an `onset`, a `duration`, a `rating`, a `stimulus` and perhaps a `cause`.
    `continuous` has each participant's rating at each volume, if the first feature set is to track
    it too.
    """
    trials = pd.concat(
        [own.assign(subject=who, unit=who, source=at) for at, (who, _, own) in enumerate(runs)],
        ignore_index=True,
    )
    trials["place"] = trials.groupby("source").cumcount()
    trials["start"] = trials["onset"] + LAG
    trials["stop"] = trials["start"] + trials["duration"]
    blocks = StimulusBlocks.of(trials, rng, continuous=bool(continuous))
    ratings = trials["rating"].to_numpy()
    subjects, people, responses = trials["subject"].unique(), [], []
    for subject, fold in zip(subjects, assign_folds(subjects, 10, rng), strict=True):
        parts, estimates = [], []
        for at, (who, series, own) in enumerate(runs):
            if who == subject:
                times = repetition_time * np.arange(len(series))
                rows = np.flatnonzero(trials["source"] == at)
                starts, stops = trials[["start", "stop"]].to_numpy()[rows].T
                during = (times[:, None] >= starts) & (times[:, None] < stops)
                owners = np.where(during.any(axis=1), rows[during.argmax(axis=1)], -1)
                parts.append((series.astype(np.float32), np.full(len(series), at), owners))
                if single_trials:
                    design = event_regressors(*own[["onset", "duration"]].to_numpy().T, times)
                    kept, constant = np.ones(len(times), bool), np.ones((len(times), 1))
                    estimates.append(trial_estimator(design, kept, constant).weights @ series)
        joined = map(np.concatenate, zip(*parts, strict=True))
        people.append(held_out.RatedSeries(*joined, subject, fold))
        responses.append(estimates)

    def recipes(units):
        return {name: training.recipes(units)[name] for name in names}

    labels = [str(parcel) for parcel in range(runs[0][1].shape[1])]
    pooling = held_out.Pooling(quartiles=True, min_volumes=12)
    fitted = [
        held_out.fit_block(people, ratings, usable, pooling, recipes, labels)
        for usable in blocks.training_trials(trials)
    ]
    block_of, design = blocks.of_trials(trials), blocks.design(trials)
    scores, tracked, shown = {}, [], []
    for person, estimates in zip(people, responses, strict=True):
        rows = np.unique(person.trials[person.trials >= 0])
        versions = [block[name][person.fold] for name in names for block in fitted]
        scorer = Scorer(versions, labels, np.ones(len(labels), bool), 0)
        both = scorer.trials(person.series, [np.flatnonzero(person.trials == row) for row in rows])
        kinds = {"new_stimuli_r": both}
        if continuous:
            times = repetition_time * np.arange(len(person.series))
            every = scorer.volumes(person.series)[:, : blocks.count]
            windows = window_means(every, repetition_time)
            own_blocks = blocks.of_volumes(times, trials.iloc[rows])
            courses = np.transpose(
                [held_out.own_block(one, own_blocks) for one in (every, windows)]
            )
            tracked.append(TrackedRun(courses, continuous[person.unit], person.unit, "film"))
            if blocks.kind == "stimuli":
                clips = trials.iloc[rows].groupby("stimulus", as_index=False)
                spans = clips.agg(first=("onset", "min"), rows=("duration", "sum"))
                shown.append(spans.astype({"first": int, "rows": int}))
        if single_trials:
            kinds["trial_r"] = [scorer.volumes(np.vstack(estimates))]
        for measure, parts in kinds.items():
            for name, own in zip(names, np.split(np.array(parts), len(names), axis=2), strict=True):
                if not np.isnan(own).all():
                    each = [held_out.own_block(part, block_of[rows]) for part in own]
                    column = scores.setdefault(f"{measure} ({name})", np.full(len(trials), np.nan))
                    column[rows] = np.nansum(each, axis=0)
    found = {
        test: Finding.of(trial_correlation(values, ratings, design, HELD_OUT_VARIANCE))
        for test, values in scores.items()
    }
    of_map = [
        person.series[person.trials == row, :ACTIVE].mean()
        for person in people
        for row in np.unique(person.trials[person.trials >= 0])
    ]
    found["new_stimuli_r (map)"] = Finding.of(trial_correlation(np.array(of_map), ratings, design))
    if single_trials:
        by_regression = scores[f"trial_r ({names[0]})"]
        found |= _level_tests(by_regression, trials, design, HELD_OUT_VARIANCE, names[0])
        found |= _level_tests(np.array(of_map), trials, design, 1, "map")
    if "cause" in trials:
        cause = trials["cause"].to_numpy()
        paths = mediation(cause, by_regression, ratings, design, HELD_OUT_VARIANCE)
        found[f"mediation ({names[0]})"] = Finding.of(paths.indirect)
    if tracked:
        tracked = in_one_order(tracked, shown) if shown else tracked
        r = track(tracked, 39, rng).widened(np.full(2, CROSS_VALIDATED_VARIANCE))
        found["tracking_r (in the training film, by volume)"] = tracking_finding(r.within[:, 0])
        found["tracking_r (in the training film)"] = tracking_finding(r.within[:, 1])
        found["tracking_group_r (in the training film)"] = tracking_finding(r.group[:, 1])
    return found | {PAPERS: _same_stimuli(people, ratings, rng)}


def _level_tests(scores, trials, design, inflation, name):
    levels = rating_levels(pd.Series(scores), trials["rating"], trials["subject"]).to_numpy()
    return {
        f"level_difference ({name}, {first} vs {second})": Finding.of(
            trial_difference(scores, levels == first, levels == second, design, inflation)
        )
        for first, second in LEVEL_PAIRS
    }


def unnamed(study, tests):
    """A scenario's function, and the names of its tests, where the stimuli are not named."""
    names = {
        test: test.replace(measure_of(test), on_same_stimuli(measure_of(test))) for test in tests
    }

    def simulate(rng, effect):
        found = study(rng, 0.15 * effect, named=False)
        return {name: found[test].p for test, name in names.items()}

    return simulate, tuple(names.values())


def tracking_finding(r):
    """From the observed r, followed by those of the surrogates."""
    low, high = np.tanh(null_interval(np.arctanh(r[0]), np.arctanh(r[1:])))
    return Finding(resampled_p(r[0], r[1:]), r[0], low, high)


def _same_stimuli(people, ratings, rng):
    """The paper's test, which holds out participants alone."""
    rows = []
    for person in people:
        used = person.trials >= 0
        own = ratings[person.trials[used]]
        levels = quartiles(own)
        for level in np.unique(levels):
            means = person.series[used][levels == level].mean(axis=0)
            rows.append((means, own[levels == level].mean(), person.unit, person.fold))
    means, values, who, folds = map(np.array, zip(*rows, strict=True))
    outcomes = Outcomes(values, who, who)
    drawn = np.vstack([values, outcomes.shuffled(39, rng)])
    found = cross_validated_statistic(LinearSVR((1,)), gram(means)[None], outcomes, folds, drawn)
    return resampled_p(found[0], found[1:])


def _smooth(length, width, rng):
    course = gaussian_filter1d(rng.normal(size=length + 300), width)[150:-150]
    return (course - course.mean()) / course.std()


def _planted(series, felt, effect):
    """`effect` is the activation of ten parcels, in SDs for each SD of the rating."""
    series = series.copy()
    series[:, :ACTIVE] += effect * felt[:, None]
    return (series - series.mean(axis=0)) / series.std(axis=0)


def sitcom(rng, effect, seconds, names, n_parcels=60):
    """Real viewers of one sitcom, with made-up smooth ratings that they half share.

    Trials of 10 s are the stretches of a continuous rating. Longer ones have pauses between them.
    """
    viewers, width = real_noise.runs("sitcom12", "sitcom"), rng.uniform(5, 30)
    length, available = viewers[0].parcels.shape
    parcels = rng.choice(available, n_parcels, replace=False)
    onsets = np.arange(0, length - seconds - LAG, seconds if seconds == 10 else seconds + 10.0)
    shared, runs, felt = _smooth(length, width, rng), [], {}
    for viewer in viewers:
        rating = (shared + _smooth(length, width, rng)) / np.sqrt(2)
        means = [5 + 2 * rating[int(onset) :][:seconds].mean() for onset in onsets]
        trials = pd.DataFrame({"onset": onsets, "duration": seconds, "rating": means})
        felt[viewer.subject] = np.roll(rating, int(LAG))
        series = _planted(viewer.parcels[:, parcels], felt[viewer.subject], effect)
        runs.append((viewer.subject, series, trials.assign(stimulus=None)))
    more = {"continuous": felt} if seconds == 10 else {"single_trials": True}
    return tested(runs, 1.0, names, rng, **more)


def heat(rng, effect):
    """Real runs of heat, with made-up ratings that people half share, and that differ by run."""
    chosen = {run.subject for run in real_noise.draw(rng, "pain33", 16)}
    parcels, onsets = rng.choice(100, 30, replace=False), 10 + 35.0 * np.arange(10)
    shared = rng.normal(size=(3, 10)) + 0.5 * rng.normal(size=(3, 1))
    runs, counts = [], dict.fromkeys(chosen, 0)
    for run in real_noise.runs("pain33"):
        if run.subject in chosen:
            rating = (shared[counts[run.subject]] + rng.normal(size=10)) / 1.5
            counts[run.subject] += 1
            trials = pd.DataFrame({"onset": onsets, "duration": 12.5, "rating": 5 + 2 * rating})
            felt = event_regressors(onsets, np.full(10, 12.5), 2.0 * np.arange(len(run.kept)))
            series = _planted(run.parcels[:, parcels], felt @ rating, effect)
            runs.append((run.subject, series, trials.assign(stimulus=None)))
    return tested(runs, 2.0, ("activation", "connectivity"), rng, single_trials=True)


def named_scenes(rng, effect, *, shuffled=True, named=True, n_clips=24, seconds=60):
    """The real sitcom cut into clips, with a made-up continuous rating that viewers half share.

    What they share is each clip's level, and its course within the clip.
    """
    viewers, length = real_noise.runs("sitcom12", "sitcom"), n_clips * seconds
    parcels, width = rng.choice(200, 30, replace=False), rng.uniform(5, 30)
    shared = (_smooth(length, width, rng) + rng.normal(size=n_clips).repeat(seconds)) / np.sqrt(2)
    times, runs, felt = np.arange(length + LAG), [], {}
    for viewer in viewers:
        order = rng.permutation(n_clips) if shuffled else np.arange(n_clips)
        moments = (seconds * order[:, None] + np.arange(seconds)).ravel()
        rating = (shared[moments] + _smooth(length, width, rng)) / np.sqrt(2)
        events = pd.DataFrame(
            {
                "onset": seconds * np.arange(n_clips),
                "duration": seconds,
                "stimulus": order.astype(str),
            }
        )
        rated = pd.DataFrame({"time": times[:length], "rating": 5 + 2 * rating})
        trials = segments(rated, LAG, 1.0, events if named else None)
        felt[viewer.subject] = np.pad(rating, (int(LAG), 0), mode="edge")
        volumes = np.pad(moments + int(LAG), (int(LAG), 0), mode="edge")
        series = _planted(viewer.parcels[np.ix_(volumes, parcels)], felt[viewer.subject], effect)
        runs.append((viewer.subject, series, trials))
    return tested(runs, 1.0, ("activation",), rng, continuous=felt)


def shuffled_for_a_map(rng, effect, n_seen, n_clips=24, seconds=60):
    """Real viewers see `n_seen` of the sitcom's clips, in two runs and in orders of their own.

    A fixed map tracks a made-up rating that they nearly all share.
    """
    viewers, length = real_noise.runs("sitcom12", "sitcom"), n_clips * seconds
    weights, width = rng.normal(size=200), rng.uniform(5, 30)
    shared = _smooth(length, width, rng) + rng.normal(size=n_clips).repeat(seconds)
    runs, shown = [], []
    for viewer in viewers:
        rating, scores = (
            shared + 0.5 * _smooth(length, width, rng),
            viewer.parcels[:length] @ weights,
        )
        scores = scores / scores.std() + effect * rating
        for order in np.split(rng.permutation(n_clips)[:n_seen], 2):
            moments = (seconds * order[:, None] + np.arange(seconds)).ravel()
            own = scores[moments, None]
            courses = np.hstack([own, window_means(own, 1.0)])
            runs.append(TrackedRun(courses, rating[moments], viewer.subject, "film"))
            first = seconds * np.arange(len(order))
            shown.append(pd.DataFrame({"stimulus": order, "first": first, "rows": seconds}))
    return _tracked_by_a_map(runs, shown, rng)


def stepping_clips(rng, effect, n_clips=12, volumes=20):
    """A map's score and a made-up rating each keep one level throughout a clip."""
    usual_score, usual_rating = rng.normal(size=(2, n_clips))
    runs, shown = [], []
    for viewer in range(20):
        order = rng.permutation(n_clips)
        rating = (usual_rating[order] + 0.3 * rng.normal(size=n_clips)).repeat(volumes)
        scores = usual_score[order].repeat(volumes) + effect * rating + rng.normal(size=len(rating))
        courses = np.column_stack([scores, window_means(scores[:, None], 2.0)])
        runs.append(TrackedRun(courses, rating, str(viewer), "clips"))
        first = volumes * np.arange(n_clips)
        shown.append(pd.DataFrame({"stimulus": order, "first": first, "rows": volumes}))
    return _tracked_by_a_map(runs, shown, rng)


def _tracked_by_a_map(runs, shown, rng):
    r = track(in_one_order(runs, shown), 99, rng).widened(np.full(2, CLIP_VARIANCE))
    return {
        "tracking_r (map, by volume)": tracking_finding(r.within[:, 0]),
        "tracking_r (map)": tracking_finding(r.within[:, 1]),
        "tracking_group_r (map)": tracking_finding(r.group[:, 1]),
    }


def named_films(rng, effect, n_films=6, seconds=240):
    """The real sitcom cut into films, one for each run, in each viewer's own order."""
    viewers, length = real_noise.runs("sitcom12", "sitcom"), n_films * seconds
    parcels, width = rng.choice(200, 30, replace=False), rng.uniform(5, 30)
    shared, runs = _smooth(length, width, rng), []
    for viewer in viewers:
        rating = (shared + _smooth(length, width, rng)) / np.sqrt(2)
        for film in rng.permutation(n_films):
            moments = seconds * film + np.arange(seconds)
            rated = pd.DataFrame({"time": np.arange(seconds), "rating": 5 + 2 * rating[moments]})
            events = pd.DataFrame({"onset": [0], "duration": seconds, "stimulus": str(film)})
            felt = np.pad(rating[moments], (int(LAG), 0), mode="edge")
            volumes = seconds * film + np.arange(len(felt))
            series = _planted(viewer.parcels[np.ix_(volumes, parcels)], felt, effect)
            runs.append((viewer.subject, series, segments(rated, LAG, 1.0, events)))
    return tested(runs, 1.0, ("activation",), rng)


def clips(rng, effect, n_people=12, n_clips=38, *, named=True):
    """Each clip has its own pattern and its own rating, and each person has their own order.

    A clip's cause goes with its rating, and not with its pattern.
    """
    patterns, usual = 0.5 * rng.normal(size=(n_clips, 20)), rng.normal(size=n_clips)
    onsets, runs = 30.0 * np.arange(n_clips), []
    during = event_regressors(onsets, np.full(n_clips, 20), 2.0 * np.arange(15 * n_clips + 5))
    causes = usual + rng.normal(size=n_clips)
    for person in range(n_people):
        order = rng.permutation(n_clips)
        rating = (usual[order] + rng.normal(size=n_clips)) / np.sqrt(2)
        noise = slow_noise((len(during), 20), 0.5, rng) + during @ patterns[order]
        trials = pd.DataFrame({"onset": onsets, "duration": 20, "rating": 5 + 2 * rating})
        series = _planted(noise, during @ rating, effect)
        trials = trials.assign(stimulus=order.astype(str) if named else None, cause=causes[order])
        runs.append((f"{person:02d}", series, trials))
    return tested(runs, 2.0, ("activation",), rng, single_trials=True)


def mediated(rng, effect, zero, real):
    """One path is strong and the other is `effect`. Everyone has the same causes, in one order.

    The mediator's noise and the rating's are each half shared by all, as a stimulus's are.
    """
    n_people, n_trials = 12, 48
    if real:
        parcel = rng.integers(100)
        viewers = real_noise.runs("sitcom12", "sitcom")
        noise = np.array(
            [v.parcels[:1440, parcel].reshape(48, 30)[:, :12].mean(1) for v in viewers]
        )
        noise /= noise.std()
    else:
        noise = (rng.normal(size=n_trials) + rng.normal(size=(n_people, n_trials))) / np.sqrt(2)
    means = {"a": 0.5, "b": 0.5, zero: effect}
    a, b = (means[path] + 0.1 * rng.normal(size=(n_people, 1)) for path in "ab")
    cause = np.tile(rng.normal(size=n_trials), (n_people, 1))
    mediator = a * cause + noise
    own = (rng.normal(size=n_trials) + rng.normal(size=noise.shape)) / np.sqrt(2)
    people = np.repeat(np.arange(n_people), n_trials)
    design = TrialDesign(people, people, people, np.tile(np.arange(n_trials), n_people))
    rating = 0.5 * cause + b * mediator + own
    found = mediation(cause.ravel(), mediator.ravel(), rating.ravel(), design)
    return {"mediation": Finding.of(found.indirect, truth=0.5 * effect)}
