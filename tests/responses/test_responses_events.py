"""Responses to events, from events files and series with a planted truth."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from made_up import TIMES, Dataset, during, run, slow

from calibration import Scenario, highest_rate, rates, real_noise
from calibration.responses import SCENARIOS
from calibration.responses import states as real_states

ONSETS = np.arange(8.0, 220, 18)
KINDS = np.resize(["fear", "calm"], len(ONSETS))
FEAR = during(ONSETS[::2], 6)
SCANS = [f"sub-{who:02d}_task-faces" for who in range(8)]


@pytest.fixture
def study(tmp_path):
    dataset = Dataset(tmp_path)
    dataset.events("task-faces", onset=ONSETS, duration=6, trial_type=KINDS)
    return dataset


@pytest.fixture
def runs():
    rng = np.random.default_rng(0)
    return [run(scan, {"a": FEAR + 0.2 * slow(rng, 240), "b": slow(rng, 240)}) for scan in SCANS]


def test_a_response_is_found_in_its_own_series_and_condition(study, runs):
    found = study.respond(runs)

    for term in ("fear", "fear vs no event"):
        assert found.rows["response_a", term].estimate == pytest.approx(1, abs=0.06)
        assert found.rows["response_a", term].p_corrected < 1e-4
    assert found.rows["response_a", "calm vs fear"].estimate == pytest.approx(-1, abs=0.08)
    assert found.rows["response_a", "calm vs fear"].contrast == "calm − fear"
    assert found.rows["response_a", "calm vs no event"].p_corrected > 0.05
    assert found.rows["response_b", "fear"].p_corrected > 0.05
    curve = found.table("curves").query("series == 'a' and condition == 'fear'")
    assert curve["estimate"].to_numpy() == pytest.approx(
        1.0 * curve["time"].between(5, 11).values, abs=0.2
    )
    own = found.measures.values["participant"]["response_a_fear"]
    first = runs[0].values["a"]
    assert own.iloc[0] == pytest.approx(first[FEAR].mean() - first[~FEAR].mean())
    assert own.mean() == pytest.approx(found.rows["response_a", "fear"].estimate)


@pytest.mark.parametrize(("jitter", "method"), [(0, "average"), (8, "regression")])
def test_late_starts_and_responses_lost_to_censoring_bias_nothing(study, jitter, method):
    rng, runs = np.random.default_rng(1), []
    for late, scan in enumerate(SCANS):
        times = TIMES[3 * late :]
        onsets = ONSETS + rng.integers(jitter + 1, size=12)
        study.events(scan, onset=onsets, duration=6, trial_type=KINDS)
        inside = during(onsets[::2], 6, times=times)
        values = np.where(inside & (rng.random(len(times)) < 0.6), np.nan, 7 + inside)
        runs.append(run(scan, {"a": values}, times=times))

    found = study.respond(runs)

    assert found.rows["response_a", "fear"].estimate == pytest.approx(1)
    curve = found.table("curves").query("condition == 'fear'")
    assert curve["estimate"].to_numpy() == pytest.approx(
        1.0 * curve["time"].between(5, 11).values, abs=1e-6
    )
    assert set(curve["method"]) == {method}


def test_the_start_of_a_run_does_not_set_the_zero_of_a_dense_designs_curves(study):
    rng, runs = np.random.default_rng(4), []
    for scan in SCANS:
        study.events(
            scan, onset=ONSETS + 4 + rng.integers(9, size=12), duration=6, trial_type=KINDS
        )
        runs.append(run(scan, {"a": np.exp(-TIMES / 4) + 0.01 * slow(rng, 240)}))

    curves = study.respond(runs).table("curves")

    assert set(curves["method"]) == {"regression"} and curves["estimate"].abs().max() < 0.02


def test_conditions_outside_the_run_or_too_rare_get_a_reason(study, runs):
    kinds = [*KINDS, "rare", "rare", "late", "late", "late"]
    study.events("task-faces", onset=[*ONSETS, 17, 90, 300, 320, 340], duration=6, trial_type=kinds)

    found = study.respond(runs)

    levels = found.table("levels").query("series == 'a'").set_index("term")
    assert "outside" in levels.loc["late", "reason"] and "too few" in levels.loc["rare", "reason"]
    assert levels.loc[["late", "rare"], ["estimate", "p"]].isna().all(axis=None)
    assert not any("late" in term or "rare" in term for _, term in found.rows)
    assert "late: its events lie outside" in found.notes and ("response_a", "fear") in found.rows


def test_onsets_in_milliseconds_and_a_faulty_file_cost_only_their_runs(study, runs):
    study.events(SCANS[0], onset=[0.0, *1000 * ONSETS], duration=6, trial_type="fear")
    study.events(SCANS[1], onset=["soon", 20], duration=6, trial_type="fear")

    found = study.respond(runs)

    assert found.rows["response_a", "fear"].n == 6
    assert "Give onsets in seconds" in found.notes and "'soon' is not a number" in found.notes


def test_conditions_that_always_coincide_get_a_reason_until_one_is_selected(study, runs):
    onsets = np.repeat(ONSETS[::2], 2)
    study.events("task-faces", onset=onsets, duration=6, trial_type=["face", "word"] * 6)

    both, one = study.respond(runs), study.respond(runs, trials="face")

    assert not both.rows and "cannot be told apart" in both.notes
    assert one.rows["response_a", "face"].estimate == pytest.approx(1, abs=0.06)


def test_columns_are_crossed_and_spellings_joined_across_files(study, runs):
    for at, scan in enumerate(SCANS):
        kinds = np.char.upper(KINDS) if at == 0 else KINDS
        level = np.resize([1, 1, 2, 2], 12) * (1.0 if at == 1 else 1)
        study.events(scan, onset=ONSETS, duration=6, emotion=kinds, level=level)

    found = study.respond(
        runs, condition=["emotion", "level"], trials={"emotion": ["fear", "angr"]}
    )

    assert set(found.table("levels").query("kind == 'level'")["term"]) == {"fear_1", "fear_2"}
    assert found.rows["response_a", "fear_2"].n == 8
    assert "has the emotion 'angr'" in found.notes and "'fear'" not in found.notes


def test_blocks_that_fill_the_run_are_compared_without_a_baseline(study):
    onsets, rng = np.arange(-5.0, 235, 20), np.random.default_rng(2)
    study.events("task-faces", onset=onsets, duration=20, trial_type=["sad", "happy"] * 6)
    runs = [run(scan, {"a": during(onsets[::2], 20) + 0.1 * slow(rng, 240)}) for scan in SCANS]

    found = study.respond(runs)

    assert found.rows["response_a", "sad"].estimate == pytest.approx(1, abs=0.05)
    assert ("response_a", "sad vs no event") not in found.rows
    assert set(found.table("curves")["method"]) == {"average"}


@pytest.mark.parametrize("spacing", [1, 2, 4])
def test_blocks_listed_trial_by_trial_give_what_the_blocks_give(study, spacing):
    blocks, kinds = np.arange(8.0, 220, 28), ["fear", "calm"] * 4
    rng, lags = np.random.default_rng(5), np.arange(0, 17, spacing)
    runs = [run(scan, {"a": during(blocks[::2], 17) + 0.2 * slow(rng, 240)}) for scan in SCANS]
    study.events("task-faces", onset=blocks, duration=17, trial_type=kinds)
    expected = study.respond(runs).table("levels")
    onsets = [*(blocks[:, None] + lags).ravel(), *(blocks + 9.5)]
    kinds = [*np.repeat(kinds, len(lags)), *[None] * 8]  # The last are key presses.
    study.events("task-faces", onset=onsets, duration=1, trial_type=kinds)

    found = study.respond(runs)

    pd.testing.assert_frame_equal(found.table("levels"), expected)
    assert "trials of calm, fear come in blocks" in found.notes


@pytest.mark.parametrize("share", [0.5, 0.93, 1])
def test_a_stream_of_trials_is_not_taken_for_blocks(study, runs, share):
    rng = np.random.default_rng(6)
    onsets = np.cumsum(1 + rng.exponential(1, size=115))
    kinds = np.where(rng.random(115) < share, "usual", "odd")
    study.events("task-faces", onset=onsets, duration=0.5, trial_type=kinds)

    found = study.respond(runs)

    assert ("response_a", "usual") in found.rows and "blocks" not in found.notes


def test_repeated_rows_and_spaces_for_underscores_change_no_level(study, runs):
    expected = study.respond(runs).rows["response_a", "fear"].estimate
    for at, scan in enumerate(SCANS):
        kinds = np.char.add(np.repeat(KINDS, 2), "_face" if at > 3 else " face")
        study.events(scan, onset=np.repeat(ONSETS, 2), duration=6, trial_type=kinds)

    values = study.respond(runs).measures.values["participant"]["response_a_fear_face"]

    assert values.count() == 8 and values.mean() == pytest.approx(expected)


def test_durations_in_milliseconds_give_no_number(study, runs):
    study.events("task-faces", onset=ONSETS, duration=6000, trial_type=KINDS)

    found = study.respond(runs)

    assert not found.rows and "Give durations in seconds" in found.notes


def test_each_session_has_its_own_value(study):
    runs = [
        run(scan.replace("_", f"_ses-{size}_"), {"a": size * FEAR + 0.0})
        for scan in SCANS
        for size in (1, 3)
    ]

    values = study.respond(runs).measures.values

    assert values["session"]["response_a_fear"].tolist() == pytest.approx([1, 3] * 8)
    assert values["participant"]["response_a_fear"].tolist() == pytest.approx([2] * 8)


def test_a_response_of_the_head_is_told_from_one_of_the_brain(study):
    rng, runs = np.random.default_rng(3), []
    for scan in SCANS:
        motion = 0.1 + 0.1 * FEAR + rng.gamma(2, 0.03, 240)
        values = {"head": 10 * motion + 0.1 * slow(rng, 240), "brain": FEAR + 0.2 * slow(rng, 240)}
        runs.append(run(scan, values, motion=motion))

    levels = study.respond(runs).table("levels").query("term == 'fear'").set_index("series")

    assert levels["estimate"].tolist() == pytest.approx([1, 1], abs=0.1)
    assert levels["estimate_adjusted"].tolist() == pytest.approx([0, 1], abs=0.1)
    assert levels["motion_estimate"].tolist() == pytest.approx([0.1, 0.1], abs=0.01)


def test_transitions_are_counted_by_condition_and_never_across_a_gap(study):
    states = np.where(FEAR, np.arange(240) % 2, 2)  # The first two alternate during fear.
    states[np.flatnonzero(FEAR)[2::6]] = -1
    found = study.respond([run(scan, 3, states=states) for scan in SCANS])

    table = found.table("transitions").set_index(["condition", "from_state", "to_state"])
    assert table.loc[("fear", "state1", "state2"), "estimate"] == 1
    assert table.loc[("fear", "state2", "state2"), "estimate"] == 0
    assert table.loc[("calm", "state3", "state3"), "estimate"] == 1
    assert found.rows["response_switching_rate", "calm vs fear"].estimate == pytest.approx(-1)
    assert found.measures.values["run"]["transition_state1_to_state2_in_fear"].eq(1).all()


def test_runs_of_unknown_timing_are_aligned_to_nothing(study, runs):
    untimed = run("sub-99_task-faces", {"a": 50.0 * FEAR}, start_time=None)

    found = study.respond([*runs, untimed])

    assert found.rows["response_a", "fear"].n == 8 and "sub-99" in found.notes


def test_real_heat_moves_real_states(data_dir):
    real, series = real_states("pain33", "heat")
    scans = sorted(real_noise.folder("pain33").glob("derivatives/xcp_d/sub-*/func/*_motion.tsv"))
    runs = [
        run(scan.name.removesuffix("_motion.tsv"), 4, times=2.0 * np.arange(len(own)) + 1,
            states=np.where(one.kept, own.argmax(axis=1), -1), motion=one.displacement)
        for scan, one, own in zip(scans, real, series, strict=True)
    ]  # fmt: skip

    levels = Dataset(data_dir / "pain33").respond(runs).table("levels").query("term == 'heat'")

    clear = levels[(levels["p_corrected"] < 0.001) & (levels["p_adjusted"] < 0.001)]
    assert clear["estimate"].max() > 0.1 and clear["estimate"].min() < -0.1


def test_made_up_events_in_a_real_cartoon_pass_the_usual_test_and_not_ours(data_dir):
    scattered = SCENARIOS[0]
    with_usual = Scenario(scattered.name, partial(scattered.simulate, with_usual=True))

    passed = rates(with_usual.p_values(500))

    assert passed["usual"] == pytest.approx(0.88, abs=0.04)  # As docs/responses.md says.
    assert passed.drop("usual").between(0.01, highest_rate(500)).all()


def test_a_sessions_difference_between_the_conditions_of_two_runs_has_weights_in_both(study):
    rng, runs = np.random.default_rng(0), []
    for who in range(4):
        for number, condition in enumerate("ab", 1):
            scan = f"sub-{who}_ses-1_task-t_run-{number}"
            study.events(scan, onset=np.arange(10, 200, 30), duration=8, trial_type=condition)
            runs.append(run(scan, {"x": slow(rng, 240)}))
    measures = study.respond(runs).measures
    (shared,), name = measures.shared, "response_x_a_vs_b"
    parts = shared.rows["0", "1", "t"]
    weights = np.concatenate([part.weights[:, shared.names.index(name)] for part in parts])
    series = np.concatenate([one.values["x"] for one in runs[:2]])
    assert weights @ series == pytest.approx(measures.values["session"][name].iloc[0], abs=1e-5)
