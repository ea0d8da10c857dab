"""Both levels on a simulated study, and its saved signature in another."""

import gzip
import json
import shutil
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.svm import SVR

from affectdyn.models.connectivity import taper, window_scores
from affectdyn.simulation import signatures as simulation
from affectdyn.simulation.study import SimulatedStudy
from commands import affectdyn, read_tsv, results, validator_errors

QUICK = {"permutations": 39, "bootstraps": 200, "surrogates": 199, "splits": 10, "subsets": 1}
CLIPS, FILM = (f"group/signatures/task-{task}_tr-2000ms" for task in ("clips", "film"))


def simulated(root, n, **options):
    study = SimulatedStudy(root, n_participants=n, voxel_size=10)
    truth = simulation.simulate(study)
    study.settings["signatures"] |= QUICK | {"repeats": 2, "other_windows": [30], **options}
    study.settings["group"]["permutations"] = 99
    return study, truth


def run(study, out, *levels, words=(), expect=0):
    settings = study.finish(analyses=["signatures"])
    return [
        affectdyn(study.root, out, level, "--config-file", settings, *words, expect=expect)
        for level in levels
    ][-1]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    root = tmp_path_factory.mktemp("signatures")
    study, truth = simulated(root / "bids", 8)
    run(study, root / "out", "participant", "group")
    return SimpleNamespace(study=study, truth=truth, out=root / "out")


def one(out, pattern):
    (path,) = out.glob(pattern)
    return path


def test_clips_are_predicted_and_the_film_is_tracked(done):
    rows = results(done.out, "signatures")
    for name in ("activation", "connectivity", "concatenated", "combined", "voxelwise"):
        assert rows.at[("cv_r", name), "estimate"] > 0.6
        assert rows.at[("cv_within_r", name), "p"] == 1 / 40
    assert rows.at[("new_stimuli_r", "combined"), "ci_low"] > 0.5
    assert rows.at[("trial_r", "simulated_fear"), "ci_low"] > 0.4
    assert rows.at[("applied_r", "simulated_fear"), "estimate"] > 0.7
    assert rows.at[("tracking_r", "combined"), "estimate"] > 0.5
    assert rows.at[("tracking_group_r", "combined"), "p"] <= 0.01
    assert rows.at[("tracking_r", "simulated_other"), "p"] > 0.05
    assert rows.at[("forced_choice", "combined: fear vs neutral"), "estimate"] == 1
    assert rows.at[("matched_condition_difference", "activation: disgust vs fear"), "estimate"] < 0


def test_only_cross_validated_scores_have_their_variance_inflated(done):
    scores = read_tsv(done.out / CLIPS / "condition_scores.tsv")
    scores = scores.pivot(index="participant_id", columns=["signature", "condition"])["score"]
    rows = results(done.out, "signatures").loc["condition_difference"]
    for name, inflation in (("simulated_fear", 1), ("activation", 2.5)):
        plain = ttest_rel(scores[name, "fear"], scores[name, "neutral"]).statistic
        found = rows.at[f"{name}: fear vs neutral", "statistic"]
        assert found == pytest.approx(plain / np.sqrt(inflation), rel=1e-3)


def test_interpretation_finds_what_was_planted(done):
    parcels, edges = (read_tsv(done.out / CLIPS / f"{name}.tsv") for name in ("parcels", "edges"))
    assert set(parcels["encoding"].nlargest(5).index) == set(np.flatnonzero(done.truth.active))
    assert len(set(edges["encoding"].nlargest(15).index) & set(done.truth.edges)) >= 14
    image = nib.load(done.out / CLIPS / "parcels_weight.nii.gz").get_fdata()
    atlas = nib.load(done.study.root / "code/maps/atlas-simulated_dseg.nii.gz").get_fdata()
    np.testing.assert_allclose(image[atlas == 3], parcels.at[2, "weight"], rtol=1e-6)
    variance = read_tsv(done.out / CLIPS / "variance.tsv").set_index("network")
    assert set(variance["network_alone"].nlargest(2).index) == {"network1", "network2"}


def plain_features(out, bids, subject):
    """A participant's samples, from the events and the parcel series, without affectdyn."""
    series = read_tsv(one(out, f"{subject}/func/*clips*signatureParcels_timeseries.tsv"))
    clips = read_tsv(one(bids, f"{subject}/func/*clips_events.tsv")).dropna(subset="fear")
    times = 1 + 2 * series.index - 5
    for _, level in clips.groupby(pd.qcut(clips["fear"], 4, labels=False)):
        during = np.any([(times >= at) & (times < at + 24) for at in level["onset"]], axis=0)
        own = series[during].dropna()
        edges = np.arctanh(own.corr().to_numpy()[np.triu_indices(36, 1)])
        if len(own) >= 25:
            yield np.concatenate([own.mean(), edges]), level["fear"].mean(), subject


def test_predictions_equal_scikit_learn_without_that_participant(done):
    rows = [
        r
        for s in done.study.subjects
        for r in plain_features(done.out, done.study.root, f"sub-{s}")
    ]
    x, y, who = map(np.array, zip(*rows, strict=True))
    samples = read_tsv(done.out / CLIPS / "samples.tsv")
    np.testing.assert_allclose(samples["rating"], y)
    model = SVR(kernel="linear", epsilon=0.01, tol=1e-6).fit(x[who != "sub-03"], y[who != "sub-03"])
    own = samples.loc[who == "sub-03", "concatenated"]
    np.testing.assert_allclose(own, model.predict(x[who == "sub-03"]), atol=0.02)

    # The film is tracked with that same model, which never saw them.
    film = read_tsv(one(done.out, "sub-03/func/*film*signatureParcels_timeseries.tsv")).to_numpy()
    expected = window_scores(film, model.coef_[:, :36], model.coef_[:, 36:], 2.0) + model.intercept_
    tracked = read_tsv(done.out / FILM / "tracking_runs.tsv")
    found = tracked.loc[tracked["source"].str.startswith("sub-03"), "concatenated_window"]
    np.testing.assert_allclose(found, expected[:, 0], atol=0.05)


def test_time_series_have_a_row_for_each_volume(done):
    scores = read_tsv(one(done.out, "sub-02/func/*film*_desc-signatures_timeseries.tsv"))
    censored = read_tsv(one(done.out, "sub-02/func/*film*signatures_censoring.tsv"))["censored"]
    metrics = ("dot", "cosine", "correlation", "window")
    assert list(scores) == [f"simulated_{n}_{m}" for n in ("fear", "other") for m in metrics]
    assert scores["simulated_fear_dot"].isna().tolist() == (censored == 1).tolist()
    assert scores[censored == 1].isna().all(axis=None)


def test_outputs_are_valid_and_reports_open(done, open_report):
    assert validator_errors(done.out) == []
    text = open_report(done.out / "group.html")
    for words in ("The combined signature predicted fear", "was tracked by", "Random subsets"):
        assert words in text
    assert "Scores by condition" in open_report(done.out / "sub-01.html")


@pytest.fixture(scope="module")
def model(done, tmp_path_factory):
    """The saved signature as it reaches someone else, without the atlas that it was made with."""
    folder = shutil.copytree(done.out / CLIPS / "model", tmp_path_factory.mktemp("shared") / "fear")
    card = json.loads((folder / "model.json").read_text())
    card["settings"]["atlas"]["path"] = "/elsewhere/atlas.nii.gz"
    (folder / "model.json").write_text(json.dumps(card))
    return folder


@pytest.fixture
def other(done, tmp_path):
    """Three new people who watch the film at another TR, each with a rating file of their own."""
    study = SimulatedStudy(tmp_path / "bids", n_participants=3, voxel_size=10, seed=1)
    atlas = nib.load(done.study.root / "code/maps/atlas-simulated_dseg.nii.gz")
    parcel = np.asarray(atlas.dataobj)[study.mask] - 1
    for subject, rate in zip(study.subjects, (0.5, 1, 25), strict=True):

        def fear(seconds):
            return 0.5 + 0.3 * np.sin(seconds / 17) + 0.2 * np.sin(seconds / 29)

        activity = done.truth.series(fear(1.5 * np.arange(240) - 4), study.rng(subject))
        name = study.add_run(subject, "film", 8 * activity[:, parcel], repetition_time=1.5)
        rating = fear(np.arange(370 * rate) / rate - 10)
        study.add_recording(name.folder / f"{name}_stim", {"Fear": rating}, rate, start=-10)
    study.settings = {"signature": "none", "signatures": {"continuous": "fear", "surrogates": 99}}
    return study


def test_a_shared_signature_tracks_in_another_study(model, other, tmp_path):
    assert "Cross-validated r" in (model / "README.md").read_text()
    run(other, tmp_path / "out", "participant", words=["--model", model])
    run(other, tmp_path / "out", "group")
    tracking = results(tmp_path / "out", "signatures").loc["tracking_r"]
    assert (tracking["estimate"].item() > 0.5, tracking["n"].item()) == (True, 3)

    # The folder's README says how to compute a score; do that.
    series = read_tsv(one(tmp_path / "out", "sub-01/func/*signatureParcels_timeseries.tsv"))
    scores = read_tsv(one(tmp_path / "out", "sub-01/func/*desc-signatures_timeseries.tsv"))
    centre = scores.iloc[100:, 1].first_valid_index()
    window = series.iloc[centre - 26 : centre + 27].to_numpy()
    weights = taper(1.5)[~np.isnan(window[:, 0])]
    window = window[~np.isnan(window[:, 0])]
    covariance = np.cov(window.T, aweights=weights)
    z = np.arctanh(np.triu(covariance / np.sqrt(np.outer(*[covariance.diagonal()] * 2)), 1))
    expected = (
        json.loads((model / "model.json").read_text())["details"]["intercept"]
        + read_tsv(model / "parcels.tsv")["weight"] @ np.average(window, 0, weights)
        + np.sum(np.load(model / "connectivity_weights.npy") * z)
    )
    assert scores.iloc[centre, 1] == pytest.approx(expected, abs=1e-2)


def test_a_saved_signature_is_not_tested_on_its_training_participants(done, model, tmp_path):
    words = ["--model", model, "--task-id", "film", "--participant-label", "01"]
    words += ["--dummy-scans", "7"]  # Other censoring must not disguise them.
    study = SimpleNamespace(root=done.study.root, finish=lambda **_: tmp_path / "film.toml")
    (tmp_path / "film.toml").write_text(
        'analyses = ["signatures"]\nsignature = "none"\n[signatures]\ncontinuous = "fear"\n'
    )
    run(study, tmp_path / "out", "participant", "group", words=words)
    assert "as it was trained on them" in (tmp_path / "out/group.html").read_text()
    assert results(tmp_path / "out", "signatures").empty


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--atlas", "Schaefer100Tian"], "You asked for atlas = 'Schaefer100Tian', but the model"),
        (["--denoise", "gsr"], "denoise = 'gsr', but the model"),
    ],
)
def test_a_model_refuses_another_atlas_or_denoising(model, other, tmp_path, words, message):
    ran = run(other, tmp_path / "out", "participant", words=["--model", model, *words], expect=2)
    assert message in " ".join(ran.text.split())


@pytest.mark.parametrize(
    ("part", "damage"),
    [("details", {}), ("details", {"intercept": "<b>"}), ("settings", {"atlas": None})],
)
def test_a_damaged_model_is_refused(model, other, tmp_path, part, damage):
    folder = shutil.copytree(model, tmp_path / "model")
    card = json.loads((folder / "model.json").read_text())
    card[part] = damage and card[part] | damage
    (folder / "model.json").write_text(json.dumps(card))
    ran = run(other, tmp_path / "out", "participant", words=["--model", folder], expect=2)
    assert "is not a whole signature" in " ".join(ran.text.split())


def test_a_short_rating_file_is_named(model, other, tmp_path):
    for subject, share in (("01", 0.5), ("02", 0.9)):
        path = one(other.root, f"sub-{subject}/func/*_stim.tsv.gz")
        lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
        path.write_bytes(gzip.compress(b"".join(lines[: int(share * len(lines))])))
    ran = run(other, tmp_path / "out", "participant", words=["--model", model], expect=1)
    assert "sub-01_task-film_stim.tsv.gz is shorter than the run" in " ".join(ran.text.split())
    assert "is shorter than the run" in (tmp_path / "out/sub-02.html").read_text()
    rating = read_tsv(one(tmp_path / "out", "sub-02/func/*_rating.tsv"))
    assert rating["rating"].isna().tolist() == (rating["time"] > 323).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rating": "feer"}, "no events file has a column 'feer'"),
        ({"trials": "film"}, "no event has trial_type = 'film'. Found: clip, rating"),
        ({"trials": "rating"}, "every selected event's 'fear' is missing"),
        ({"continuous": "joy"}, "no _stim file's sidecar lists 'joy'"),
    ],
)
def test_settings_that_fit_no_run_are_refused(tmp_path, options, message):
    study, _ = simulated(tmp_path / "bids", 1, **options)
    assert message in " ".join(run(study, tmp_path / "out", "participant", expect=2).text.split())


@pytest.mark.parametrize(
    ("change", "messages"),
    [
        (lambda fear: fear * 0 + 3, ["has a single level, 3, in all trials"]),
        (
            lambda fear: fear.where(fear.index != 0),
            ["2 of 32 trials have a missing rating", "too few participants. It needs 6"],
        ),
    ],
)
def test_ratings_that_cannot_be_trained_on_get_a_reason(tmp_path, change, messages):
    study, _ = simulated(tmp_path / "bids", 2, tasks=["clips"])
    del study.settings["signatures"]["continuous"]
    for path in study.root.glob("sub-*/func/*_events.tsv"):
        events = read_tsv(path)
        events.assign(fear=change(events["fear"])).to_csv(path, sep="\t", index=False, na_rep="n/a")
    run(study, tmp_path / "out", "participant", "group")
    notes = " ".join(json.loads((tmp_path / "out" / CLIPS / "notes.json").read_text())["notes"])
    assert all(message in notes for message in messages)
    assert not (tmp_path / "out" / CLIPS / "model").exists()


def test_names_of_stimuli_are_written_only_where_a_test_needs_them(done, tmp_path):
    study, _ = simulated(tmp_path / "bids", 1)
    study.settings["signatures"] = {}
    run(study, tmp_path / "out", "participant")
    pattern = "sub-01/func/*clips*_desc-signatures_trials.tsv"
    assert read_tsv(one(tmp_path / "out", pattern))["stimulus"].isna().all()
    assert read_tsv(one(done.out, pattern))["stimulus"].notna().any()
