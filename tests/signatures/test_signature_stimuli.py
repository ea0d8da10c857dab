"""Shared stimuli and continuous ratings, through the command."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

from affectdyn.analyses.signatures.clips import in_one_order, ratings_disagree
from affectdyn.analyses.signatures.continuous import segments
from affectdyn.analyses.signatures.one_order import patterns_come_again, rated_in_one_order
from affectdyn.analyses.signatures.same_stimuli import NEW, Shown
from affectdyn.analyses.signatures.stimuli import GAP_SECONDS, StimulusBlocks
from affectdyn.inputs.events import durations_seem_milliseconds, stimulus_keys
from affectdyn.inputs.tables import level_key
from affectdyn.models.single_trials import event_regressors
from affectdyn.stats.tracking import TrackedRun
from commands import affectdyn, read_tsv, results

QUICK = "repeats = 1\nsplits = 10\npermutations = 19\nbootstraps = 0\nsubsets = 0\nmix = 0.5\n"
TEST = ["ci_low", "ci_high", "statistic", "p", "p_corrected"]
NAME = "{1}.mp4".format
"""What a participant's events call a clip."""


def add_run(root, subject, task, series):
    """Simulated parcel series. Gives the start of the names of the run's raw files."""
    derived, stem = root / "derivatives/xcp_d", f"sub-{subject}/func/sub-{subject}_task-{task}"
    for folder in (root, derived):
        (folder / stem).parent.mkdir(parents=True, exist_ok=True)
        (folder / "dataset_description.json").write_text('{"Name": "Simulated"}')
    file = derived / f"{stem}_atlas-Tiny_stat-mean_timeseries.tsv"
    pd.DataFrame(series).add_prefix("p").to_csv(file, sep="\t", index=False)
    file.with_suffix(".json").write_text('{"RepetitionTime": 2.0}')
    return root / stem


def analyse(root, settings, *words, top='analyses = ["signatures"]\n'):
    (root / "settings.toml").write_text(f"{top}[signatures]\n{settings}")
    for level in ("participant", "group"):
        affectdyn(root, root / "out", level, "--config-file", root / "settings.toml", *words)
    return results(root / "out", "signatures")


def shared_clips(root, signal, n_names=20, *words, people=range(7), task="clips", name=NAME):
    """Each clip has a pattern and a usual rating. Any `heat` acts through the brain."""
    rng, onsets = np.random.default_rng(0), 30.0 * np.arange(20)
    patterns, usual, heat = rng.normal(size=(20, 30)), rng.normal(size=20), rng.normal(size=20)
    rng = np.random.default_rng(people[0]) if people[0] else rng
    during = event_regressors(onsets, np.full(20, 20.0), 2.0 * np.arange(305) + 1)
    for subject in people:
        order, felt = rng.permutation(20), rng.normal(size=20)
        felt += heat[order]
        responses = patterns[order] + signal * felt[:, None] * (np.arange(30) < 10)
        stem = add_run(root, subject, task, during @ responses + rng.normal(size=(305, 30)))
        fear = (felt if signal else usual[order]) + 0.3 * rng.normal(size=20)
        names = [name(subject, at % n_names) for at in order]
        columns = {"fear": fear, "heat": heat[order], "stim_file": names}
        events = pd.DataFrame({"onset": onsets, "duration": 20, **columns})
        events.to_csv(f"{stem}_events.tsv", sep="\t", index=False)
    return analyse(root, f'rating = "fear"\nmediate = "heat"\n{QUICK}', *words)


def test_knowing_the_clips_is_not_called_prediction(tmp_path):
    rows = shared_clips(tmp_path, signal=0)
    assert rows.at[("cv_within_r", "combined"), "estimate"] > 0.7
    assert rows.at[("new_stimuli_r", "combined"), "p"] > 0.05
    assert rows.at[("trial_r", "activation"), "p"] > 0.05
    assert "did not clearly predict fear" in (tmp_path / "out/group.html").read_text()
    assert "did not clearly predict" in next(tmp_path.glob("out/**/model/README.md")).read_text()


@pytest.mark.parametrize(
    "name",
    [
        lambda who, clip: [f"sub-{who}/{clip}.mp4", f"C:\\clips\\{clip}.AVI"][who % 2],
        lambda who, clip: f"{clip}.mp4" if who else "n/a",
    ],
    ids=["several paths to one clip", "one person's clips unnamed"],
)
def test_untidy_names_let_no_clip_into_training(tmp_path, name):
    row = shared_clips(tmp_path, signal=0, people=range(12), name=name).loc[NEW, "activation"]
    assert row["p"] > 0.05 and row["estimate"] < 0.3
    unnamed = name(0, 0) == "n/a"
    assert row["n"] == 12 - unnamed
    assert ("20 trial(s) name no stimulus" in (tmp_path / "out/group.html").read_text()) == unnamed


def test_only_the_names_of_files_lose_their_folder_and_extension():
    cells = pd.Series(["a/B.mp4", "46.3", "1.0", "1/2", "Dr. Who", "a\\1.png", None])
    assert stimulus_keys(cells).dropna().tolist() == [
        "b",
        "46.3",
        "1",
        "1/2",
        level_key("Dr. Who"),
        "1",
    ]


def test_a_code_for_a_missing_cause_is_refused(tmp_path):
    stem = add_run(tmp_path, 1, "clips", np.random.default_rng(0).normal(size=(100, 4)))
    columns = {"onset": 20 * np.arange(8), "duration": 10, "fear": range(8)}
    events = pd.DataFrame({**columns, "heat": [44, 45, -999, 46, 47, 44, 45, 46]})
    events.to_csv(f"{stem}_events.tsv", sep="\t", index=False)
    (settings := tmp_path / "s.toml").write_text(
        '[signatures]\nrating = "fear"\nmediate = "heat"\n'
    )
    words = ("--analyses", "signatures", "--config-file", settings)
    ran = affectdyn(tmp_path, tmp_path / "out", "participant", *words, expect=1)
    assert "looks like a code for a missing value" in " ".join(ran.text.split())


@pytest.mark.parametrize(("n_names", "cause"), [(1, "one order"), (4, "fewer than 5 stimuli")])
def test_clips_that_cannot_be_held_out_are_never_called_new(tmp_path, n_names, cause):
    rows = shared_clips(tmp_path, signal=0, n_names=n_names)
    assert "new_stimuli_r" not in rows.index
    for measure in ("trial_r", "level_difference", "mediation"):
        usual, same = rows.loc[measure], rows.loc[f"same_stimuli_{measure}"]
        assert usual[TEST].isna().all(axis=None) and same[TEST].notna().all(axis=None)
        assert usual["estimate"].equals(same["estimate"])
    for name in ("mediation", "rating_levels"):
        assert read_tsv(next(tmp_path.glob(f"out/group/*/*/{name}.tsv")))["same_stimuli"].all()
    page = (tmp_path / "out/group.html").read_text()
    assert "a × b†" in page and "combined\xa0†" in page
    assert rows.at[("same_stimuli_r", "combined"), "estimate"] > 0.5
    assert not list(tmp_path.glob("out/group/**/new_stimuli*"))
    for file in (tmp_path / "out/group.html", next(tmp_path.glob("out/**/model/README.md"))):
        assert "could not be tested on new stimuli" in file.read_text()
        assert cause in file.read_text()


@pytest.fixture(scope="module")
def model_of_clips(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    shared_clips(root, signal=0)
    return next(root.glob("out/**/model/README.md")).parent


@pytest.mark.parametrize(
    ("n_names", "task", "prefix", "familiar"),
    [
        (20, "videos", "elsewhere/", True),
        (1, "clips", "", True),
        (20, "clips", "another", False),
    ],
    ids=["the same names", "one name of them", "other names"],
)
def test_a_saved_model_knows_its_stimuli_again(
    model_of_clips, tmp_path, n_names, task, prefix, familiar
):
    """Five new people see the clips that trained it, and their rating is as made-up as before."""
    new = {"people": range(10, 15), "task": task, "name": (prefix + "{1}.mp4").format}
    rows = shared_clips(tmp_path, 0, n_names, "--model", model_of_clips, **new)
    (name,) = (term for term in rows.loc["trial_r"].index if term.startswith("model"))
    assert (("new_stimuli_r", name) not in rows.index) == familiar
    assert rows.loc[("trial_r", name), TEST].isna().all() == familiar
    page = (tmp_path / "out/group.html").read_text()
    assert ("could not be tested on new stimuli" in page) == familiar
    if familiar:
        assert rows.at[("same_stimuli_r", name), "p"] < 0.01
        assert "signature predicted" not in page


def test_without_names_a_film_is_told_by_its_task_or_by_its_rating():
    assert Shown("film").may_be_known_from(Shown("Film", {"a": 1}))
    assert not Shown("film").may_be_known_from(Shown("clips"))
    rng, rising = np.random.default_rng(0), np.linspace(0, 3, 120)
    films = gaussian_filter1d(rng.normal(size=(101, 120)), 2) + rising
    trained = Shown("drug", courses=films[:1])
    assert trained.may_be_known_from(
        Shown("placebo", courses=films[:1] + 0.2 * rng.normal(size=120))
    )
    assert sum(trained.may_be_known_from(Shown("other", courses=[film])) for film in films[1:]) <= 5


def test_a_true_signal_is_found_in_new_clips_and_mediates(tmp_path):
    rows = shared_clips(tmp_path, signal=1)
    for measure in ("new_stimuli_r", "trial_r", "mediation"):
        row = rows.loc[measure, "combined"]
        assert row["ci_low"] > 0.3 and row["p_corrected"] < 0.01
    levels = rows.loc["level_difference"].filter(like="combined: ", axis=0)
    high_low, high_medium, medium_low = levels["estimate"]
    assert high_low == pytest.approx(high_medium + medium_low) and high_low > 1.5
    assert (levels["p_corrected"] < 0.05).all()
    assert "in new participants and stimuli" in (tmp_path / "out/group.html").read_text()
    assert "carried part of its effect" in (tmp_path / "out/group.html").read_text()
    trials = read_tsv(next(tmp_path.glob("out/sub-3/func/*signaturesTrained_trials.tsv")))
    assert trials["combined_dot"].corr(trials["rating"]) > 0.7


def add_film(root, task, people, seed, name=None):
    """Four parcels follow the film's rating. With a `name`, the events say which film it is."""
    rng = np.random.default_rng([seed, *people])
    fear = gaussian_filter1d(np.random.default_rng(seed).normal(size=300), 5)
    fear /= fear.std()
    for subject in people:
        signal = np.roll(fear, 2)[:, None] * (np.arange(8) < 4)
        add_run(root, subject, task, signal + rng.normal(size=(300, 8)))
    np.savetxt(root / f"task-{task}_stim.tsv.gz", fear)
    about = {"SamplingFrequency": 0.5, "StartTime": 0, "Columns": ["fear"]}
    (root / f"task-{task}_stim.json").write_text(json.dumps(about))
    if name:
        (root / f"task-{task}_events.tsv").write_text(
            f"onset\tduration\tstim_file\n0\t600\t{name}\n"
        )


def test_a_continuous_rating_trains_a_signature_that_tracks_other_films_only(tmp_path):
    study, new = tmp_path / "study", tmp_path / "new"
    add_film(study, "first", range(6), 1, "alien.mp4")
    add_film(study, "second", range(3), 2)
    add_film(study, "again", range(3), 1, "films/Alien.avi")
    add_film(study, "unnamed", range(3), 1)
    tracked = 'continuous = "fear"\nsurrogates = 99\nother_windows = []\n'
    analyse(study, f"{tracked}train_continuous = true\n{QUICK}")
    rows = read_tsv(study / "out/group/results.tsv").set_index(["task", "measure", "term"])
    assert rows.at[("first", "new_stimuli_r", "combined"), "ci_low"] > 0.4
    for task in ("first", "second"):
        assert rows.at[(task, "tracking_r", "activation"), "estimate"] > 0.6
    for task in ("again", "unnamed"):
        assert (task, "tracking_r", "activation") not in rows.index

    add_film(new, "alien", range(10, 14), 1)
    add_film(new, "first", range(10, 14), 3, "jaws.mp4")
    model = next(study.glob("out/**/model/README.md")).parent
    analyse(new, f'{tracked}[responses]\ncontinuous = ["fear"]\n', "--model", model)
    tested = read_tsv(new / "out/group/results.tsv").dropna(subset="p").groupby("task")["measure"]
    assert set(tested.get_group("alien")) == {
        "same_stimuli_tracking_r",
        "same_stimuli_tracking_group_r",
    }
    assert {"tracking_r", "coupling_model"} <= {
        one.split("-")[0] for one in tested.get_group("first")
    }


@pytest.mark.parametrize("column", ["stim_file", "unnamed"])
def test_a_continuous_rating_of_shuffled_clips_is_not_predicted_by_knowing_them(tmp_path, column):
    rng, clips = np.random.default_rng(4), 16
    patterns, usual = rng.normal(size=(clips, 30)), rng.normal(size=clips)
    onsets, orders = 26.0 * np.arange(clips), [rng.permutation(clips) for _ in range(6)]
    during = event_regressors(onsets, np.full(clips, 26.0), 2.0 * np.arange(13 * clips) + 1)
    for subject, order in enumerate(orders):
        series = during @ patterns[order] + rng.normal(size=(len(during), 30))
        stem = add_run(tmp_path, subject, "clips", series)
        events = pd.DataFrame({"onset": onsets, "duration": 26, column: order})
        events.to_csv(f"{stem}_events.tsv", sep="\t", index=False)
        np.savetxt(f"{stem}_stim.tsv.gz", np.repeat(usual[order], 13))
    about = {"SamplingFrequency": 0.5, "StartTime": 0, "Columns": ["fear"]}
    (tmp_path / "task-clips_stim.json").write_text(json.dumps(about))
    settings = 'continuous = "fear"\ntrain_continuous = true\nsurrogates = 99\nother_windows = []\n'
    rows = analyse(tmp_path, settings + QUICK)
    readme = next(tmp_path.glob("out/**/model/README.md")).read_text()
    assert rows.at[("cv_within_r", "combined"), "estimate"] > 0.7
    assert ("could not be tested on new stimuli" in readme) == (column == "unnamed")
    page = (tmp_path / "out/group.html").read_text()
    assert "It predicted" not in readme and "signature predicted fear" not in page
    assert ("could not be tested on new stimuli" in page) == (column == "unnamed")
    assert ("new_stimuli_r" in rows.index) == (column == "stim_file")
    assert ("same_stimuli_r" in rows.index) == (column == "unnamed")
    for measure in ("tracking_r", "tracking_group_r"):
        assert rows.loc[measure, "p"].isna().all() == (column == "unnamed")
        assert (f"same_stimuli_{measure}" in rows.index) == (column == "unnamed")
    assert ("Within-participant r†" in page) == (column == "unnamed")
    tracking = read_tsv(next(tmp_path.glob("out/group/*/*/tracking.tsv")))
    assert (tracking["same_stimuli"] == (column == "unnamed")).all()
    if column == "stim_file":
        assert rows.at[("new_stimuli_r", "combined"), "p"] > 0.05


def test_films_that_each_fill_a_run_are_held_out_whole_and_averaged_by_name(tmp_path):
    rng = np.random.default_rng(1)
    films = 4 * gaussian_filter1d(rng.normal(size=(5, 100)), 4)
    for subject in range(6):
        for run, film in enumerate(rng.permutation(5), 1):
            signal = np.roll(films[film], 2)[:, None] * (np.arange(8) < 4)
            stem = add_run(
                tmp_path, subject, f"films_run-{run}", signal + rng.normal(size=(100, 8))
            )
            np.savetxt(f"{stem}_stim.tsv.gz", films[film])
            events = pd.DataFrame({"onset": [0], "duration": 200, "stim_file": f"film{film}.mp4"})
            events.to_csv(f"{stem}_events.tsv", sep="\t", index=False)
    about = {"SamplingFrequency": 0.5, "StartTime": 0, "Columns": ["fear"]}
    (tmp_path / "task-films_stim.json").write_text(json.dumps(about))
    settings = 'continuous = "fear"\ntrain_continuous = true\nsurrogates = 99\nother_windows = []\n'
    row = analyse(tmp_path, settings + QUICK).loc[NEW, "activation"]
    assert row["estimate"] > 0.5 and row["p"] < 0.01
    means = read_tsv(next(tmp_path.glob("out/group/*/*/tracking_mean.tsv")))
    within = films - films.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(means["rating"], within.ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("events", "stretches"),
    [
        ([(0, 4, "+"), (4, 40, "a"), (44, 4, "+"), (48, 52, "b")], "aaaabbbbb"),
        ([(0, 40, "a"), (40, 30, None), (70, 30, "b")], "aaaabbb"),
        ([(0, 100, "a"), (0, 50, None), (20, 2, "probe"), (50, 50, None)], "a" * 10),
        ([(20, 0, "a"), (60, np.nan, "b")], "aaaabbbb"),
        ([(0, 30, "a"), *((at, 2, str(at)) for at in range(30, 100, 2))], "-" * 10),
    ],
    ids=["fixation", "an unnamed clip", "events within a film", "no durations", "brief pictures"],
)
def test_stretches_take_the_name_of_their_own_clip(events, stretches):
    rating = pd.DataFrame({"time": np.arange(0.0, 100, 2), "rating": np.arange(50)})
    found = segments(rating, 5, 2, pd.DataFrame(events, columns=["onset", "duration", "stimulus"]))
    assert "".join(found["stimulus"].fillna("-")) == stretches


def test_a_fixation_cross_does_not_make_two_films_one_but_a_few_clips_do():
    trained = Shown("a", {"alien": 0.98, "cross": 0.02})
    assert not Shown("a", {"jaws": 0.98, "cross": 0.02}).may_be_known_from(trained)
    assert Shown("b", {"alien": 0.1}).may_be_known_from(trained)


@pytest.mark.parametrize("n_orders", [1, 12])
def test_unnamed_shuffled_clips_show_in_their_ratings(n_orders):
    rng = np.random.default_rng(0)
    usual, habituation = rng.normal(size=20), np.linspace(4, 0, 200)
    orders = [rng.permutation(20) for _ in range(n_orders)] * (12 // n_orders)
    ratings = [usual[order].repeat(10) + rng.normal(size=200) + habituation for order in orders]
    runs = [TrackedRun(one[:, None], one, str(who), "film") for who, one in enumerate(ratings)]
    assert ratings_disagree(runs) == (n_orders > 1)


@pytest.mark.parametrize("kind", ["stimuli", "fixed order", "moments"])
def test_no_block_is_trained_on_its_own_stimuli_or_on_their_neighbours(kind):
    rng = np.random.default_rng(2)
    orders = [rng.permutation(30) if kind == "stimuli" else np.r_[0:29, 0] for _ in range(5)]
    start = np.tile(15.0 * np.arange(30), 5) + rng.uniform(0, 3, 150)
    labels = None if kind == "moments" else np.concatenate(orders).astype(str)
    trials = pd.DataFrame({"start": start, "stop": start + 10, "stimulus": labels})
    blocks = StimulusBlocks.of(trials, rng)
    assert (blocks.kind, blocks.count) == (kind, 10)
    for block, usable in enumerate(blocks.training_trials(trials)):
        held_out = blocks.of_trials(trials) == block
        assert held_out.any() and usable.mean() > 0.6
        if labels is not None:
            assert set(labels[held_out]).isdisjoint(labels[usable])
        if kind != "stimuli":
            assert np.abs(start[held_out, None] - start[usable]).min() >= 10 + GAP_SECONDS


def unnamed_trials(orders, rng, habituation=0.0):
    """The trials and patterns of people who saw clips in these (people, trials) orders."""
    people, places = np.indices(orders.shape).reshape(2, -1)
    shown, n_clips = orders.ravel(), orders.max() + 1
    ratings = rng.normal(size=n_clips)[shown] + 0.7 * rng.normal(size=len(shown))
    ratings += habituation * np.exp(-places / 3)
    columns = {"unit": people, "source": people, "run": "1", "place": places, "rating": ratings}
    trials = pd.DataFrame(columns).assign(start=30.0 * places, stop=30.0 * places + 20)
    patterns = rng.normal(size=(n_clips, 30))[shown] + rng.normal(size=(len(shown), 30))
    return trials, patterns + 2 * ratings[:, None] * (np.arange(30) < 10)


@pytest.mark.parametrize("n_orders", [1, 2, 3, 12])
def test_counterbalancing_and_habituation_are_not_taken_for_one_order(n_orders):
    for rng in map(np.random.default_rng, range(5)):
        orders = np.array([rng.permutation(36) for _ in range(n_orders)])[np.arange(12) % n_orders]
        trials, _ = unnamed_trials(orders, rng, habituation=3)
        assert rated_in_one_order(trials) == (n_orders == 1)


@pytest.mark.parametrize("n_clips", [4, 12, 36])
def test_clips_that_repeat_in_one_order_are_noticed(n_clips):
    for rng in map(np.random.default_rng, range(5)):
        orders = np.tile(rng.permutation(36) % n_clips, (12, 1))
        assert patterns_come_again(*unnamed_trials(orders, rng)) == (n_clips < 36)


def test_a_cross_between_shuffled_clips_makes_no_viewing_of_its_own():
    runs, shown = [], []
    for who, order in enumerate(["a+b+c+", "c+a+b+", "abcabc"]):
        rating = np.repeat([ord(name) for name in order], 10).astype(float)
        runs.append(TrackedRun(rating[:, None], rating, str(who), "clips"))
        shown.append(
            pd.DataFrame({"stimulus": list(order), "first": 10 * np.arange(6), "rows": 10})
        )
    ordered = in_one_order(runs, shown)
    assert [run.participant for run in ordered] == ["0", "1", "2", "2"]
    for run in ordered:
        np.testing.assert_allclose(np.diff(run.scores[10::10, 0]), 1)


def test_long_clips_between_brief_events_are_not_taken_for_milliseconds():
    durations = pd.Series([10.0, 120] * 8)
    assert not durations_seem_milliseconds(durations.cumsum() - durations, durations)
    assert durations_seem_milliseconds(durations.cumsum() - durations, 1000 * durations)
