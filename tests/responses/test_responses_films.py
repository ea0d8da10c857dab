"""Coupling, synchrony and levels within states, on series with a planted truth."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from made_up import Dataset, run, slow

from affectdyn.extraction.haemodynamics import convolved
from affectdyn.inference.responses.stages import read_series
from calibration.responses import states as real_states

SCANS = [f"sub-{who:02d}_task-film" for who in range(8)]


@pytest.fixture
def study(tmp_path):
    return Dataset(tmp_path)


def visits(rng):
    return np.repeat(rng.integers(3, size=60), 4)


def test_a_rating_is_found_at_its_lag_with_pearsons_r(study):
    rng, runs, expected = np.random.default_rng(0), [], []
    for scan in SCANS:
        rating = slow(rng, 240)
        study.ratings(scan, rate=10, fear=np.repeat(rating, 10))
        values = np.roll(convolved(rating, 1), 4) + 0.3 * slow(rng, 240)
        values[rng.random(240) < 0.1] = np.nan
        runs.append(run(scan, {"a": values, "b": slow(rng, 240)}))
        expected.append(pd.Series(values).corr(pd.Series(convolved(rating, 1))))

    found = study.respond(runs, continuous="fear")

    table = found.table("coupling").set_index("series")
    assert found.measures.values["run"]["coupling_a_fear"].tolist() == pytest.approx(expected)
    assert found.rows["coupling_a", "fear"].estimate == pytest.approx(np.mean(expected))
    assert table.loc["a", "peak_lag"] == 4 and table.loc["a", "peak"] > 0.85
    assert table.loc["a", "p_corrected"] < 0.001 < 0.05 < table.loc["b", "p_corrected"]


@pytest.mark.parametrize("form", ["columns", "files"])
def test_raters_are_averaged_whatever_their_scales(study, form):
    rng = np.random.default_rng(1)
    truth = slow(rng, 240)
    raters = np.array([truth + 0.7 * slow(rng, 240) for _ in range(4)])
    scaled = [*(raters * [[1], [100], [0.1], [5]] + 50), np.zeros(240)]  # The last never moved.
    if form == "columns":
        study.ratings("task-film", **{f"fear_{at}": one for at, one in enumerate(scaled)})
    for at, one in enumerate(scaled if form == "files" else []):
        study.ratings(f"task-film_recording-rater{at}", fear=one)
    mean = np.mean((raters - raters.mean(axis=1)[:, None]) / raters.std(axis=1)[:, None], axis=0)
    runs = [run(scan, {"a": convolved(mean, 1)}) for scan in SCANS]

    found = study.respond(runs, continuous="fear_*" if form == "columns" else "fear")

    r = np.corrcoef(raters)[np.triu_indices(4, 1)].mean()
    agreement = found.table("raters").iloc[0]
    assert (agreement["raters"], agreement["mean_r"]) == (4, pytest.approx(r))
    assert agreement["reliability"] == pytest.approx(4 * r / (1 + 3 * r))
    assert found.rows["coupling_a", "fear"].estimate == pytest.approx(1)


def test_states_and_the_body_are_held_against_each_other(study):
    rng, brains, bodies = np.random.default_rng(2), [], []
    for at, scan in enumerate(SCANS):
        states = visits(rng)
        brains.append(run(f"{scan}_space-MNI", 3, states=states, analysis="networks"))
        values = {"heart_rate": 70 + 4.0 * (states == 1) + slow(rng, 240)}
        if at < 5:
            values["skin_conductance"] = slow(rng, 240)
        bodies.append(run(scan, values, analysis="autonomic"))

    of_brain, of_body = study.respond(brains, [bodies]), study.respond(bodies, [brains, None])

    assert of_brain.rows["coupling_state2", "heart_rate"].estimate > 0.8
    assert of_brain.rows["coupling_state2", "skin_conductance"].n == 5
    assert of_body.rows["by_state_heart_rate", "networks.state2"].estimate == pytest.approx(
        4, abs=0.3
    )
    assert of_body.rows["by_state_skin_conductance", "networks.state2"].p_corrected > 0.05
    onsets = of_body.table("state_onsets").query(
        "series == 'heart_rate' and term == 'networks.state2'"
    )
    curve = onsets.set_index("time")["estimate"]
    assert curve[0] - curve[-2] == pytest.approx(4, abs=0.5)


def test_analyses_are_aligned_where_one_input_had_its_dummy_scans_cut(study):
    rng, brains, bodies = np.random.default_rng(6), [], []
    for scan in SCANS:
        states, times = rng.integers(3, size=240), np.arange(4.0, 240)
        brains.append(run(scan, 3, states=states[4:], times=times, analysis="networks"))
        bodies.append(run(scan, {"heart_rate": 70 + 4.0 * (states == 1)}, analysis="autonomic"))

    of_brain, of_body = study.respond(brains, [bodies]), study.respond(bodies, [brains])

    assert of_brain.rows["coupling_state2", "heart_rate"].estimate == pytest.approx(1)
    assert of_body.rows["by_state_heart_rate", "networks.state2"].estimate == pytest.approx(4)


def test_unasked_synchrony_leaves_out_those_with_events_of_their_own(study):
    rng = np.random.default_rng(7)
    film = visits(rng)
    for scan in ("task-film", *SCANS[4:]):
        study.events(scan, onset=[rng.uniform(0, 200)], duration=10)
    paths = [film] * 4 + [visits(rng) for _ in range(4)]
    runs = [run(scan, 3, states=path) for scan, path in zip(SCANS, paths, strict=True)]

    row = study.respond(runs).table("synchrony").iloc[0]

    assert (row["n"], row["agreement"]) == (4, 1)


def test_a_series_is_withheld_from_those_who_trained_it(tmp_path):
    runs = {scan: run(scan, {"map": np.ones(240), "model": np.ones(240)}) for scan in SCANS[:2]}
    cohort = SimpleNamespace(root=tmp_path, ordered_records=list(runs))
    files = SimpleNamespace(read=lambda root, scan, unwritten: runs[scan])

    series = read_series(cohort, files, [], {"model": ["00"]})

    assert [list(one.values) for one in series] == [["map"], ["map", "model"]]


def test_synchrony_pairs_viewers_of_the_same_film_on_one_clock(study):
    rng, runs = np.random.default_rng(3), []
    films = {1: visits(rng), 2: visits(rng)}
    for late, scan in enumerate(SCANS):
        for number, film in films.items():
            states = visits(rng) if late == 7 else film
            times = np.arange(late, 240) + 0.5
            runs.append(run(f"{scan}_run-{number}", 3, states=states[late:], times=times))

    found, unasked = study.respond(runs, synchrony="film"), study.respond(runs)

    assert found.table("synchrony").loc[0, "agreement"] == pytest.approx(
        (21 + 7 / 3) / 28, abs=0.03
    )
    likeness = found.measures.values["participant"]["synchrony"]
    assert abs(likeness["07"]) < 0.1 and likeness.drop("07").min() > 0.5
    assert set(found.table("moments")["stimulus"]) == {"run-1", "run-2"}
    assert not unasked.rows and unasked.measures is None


def test_a_file_at_the_root_asks_for_synchrony_and_twins_are_not_paired(study):
    rng = np.random.default_rng(4)
    study.ratings("task-film", loudness=slow(rng, 240))
    paths = np.repeat([visits(rng) for _ in range(4)], 2, axis=0)
    runs = [run(scan, 3, states=path) for scan, path in zip(SCANS, paths, strict=True)]

    strangers = study.respond(runs).rows["synchrony", "mean"]
    twins = study.respond(runs, families={f"{at:02d}": f"pair{at // 2}" for at in range(8)})

    apart = twins.rows["synchrony", "mean"].estimate
    assert abs(apart) < 0.05  # As strangers, 4 of the 28 pairs agree 2/3 above chance.
    assert strangers.estimate == pytest.approx((24 * apart + 4 * 2 / 3) / 28, abs=0.005)


def test_tasks_that_share_a_model_are_answered_apart(study):
    rng = np.random.default_rng(5)
    film = visits(rng)
    runs = [run(scan, 3, states=np.where(rng.random(240) < 0.8, film, 0)) for scan in SCANS]
    runs += [run(scan.replace("film", "rest"), 3, states=visits(rng)) for scan in SCANS]

    found = study.respond(runs, synchrony=["film", "rest"])

    assert found.rows["synchrony", "mean[film]"].p < 0.001 < found.rows["synchrony", "mean[rest]"].p
    by_task = found.measures.values["session"]["synchrony"].groupby("task").mean()
    assert by_task["film"] > 0.3 and abs(by_task["rest"]) < 0.05


@pytest.mark.parametrize(
    ("dataset", "task", "shared"),
    [("cartoon60", "cartoon", True), ("sitcom12", "sitcom", True), ("sitcom12", "rest", False)],
)
def test_real_viewers_agree_and_real_resters_do_not(data_dir, study, dataset, task, shared):
    real, series = real_states(dataset, task)
    times = (np.arange(len(series[0])) + 0.5) * real[0].repetition_time
    runs = [
        run(f"sub-{one.subject}_task-{task}", 4, states=own.argmax(axis=1), times=times)
        for one, own in zip(real, series, strict=True)
    ]

    found = study.respond(runs, families={one.subject: one.family for one in real}, synchrony=task)

    row = found.rows["synchrony", "mean"]
    assert (row.p < 0.001 and row.estimate > 0.05) if shared else row.p > 0.05


def test_a_code_in_a_rating_and_durations_in_milliseconds_give_a_reason_and_no_number(study):
    rng = np.random.default_rng(0)
    study.ratings("task-film", fear=np.where(np.arange(240) == 9, -999, rng.uniform(0, 100, 240)))
    study.events("task-film", onset=np.arange(10, 200, 8), duration=100)
    found = study.respond([run(scan, {"a": slow(rng, 240)}) for scan in SCANS], continuous="fear")
    assert not found.rows
    assert "sample 10 of column 'fear' is -999" in found.notes
    assert "Give durations in seconds" in found.notes
