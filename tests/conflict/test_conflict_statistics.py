"""The GLM against other libraries, the rules for maps, and what the comparison may claim."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import run_glm
from scipy import ndimage, signal
from statsmodels.stats.outliers_influence import variance_inflation_factor

from affectdyn.analyses.conflict import clusters, design
from affectdyn.analyses.conflict.saved import plan_modulators
from affectdyn.simulation import conflict as simulation
from affectdyn.stats.resampling import seeded
from calibration import conflict as calibration


def test_inflation_equals_statsmodels():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(100, 5)) @ rng.normal(size=(5, 5)) + 3
    whole = np.column_stack([columns, np.ones(100)])
    expected = [variance_inflation_factor(whole, i) for i in range(3)]
    np.testing.assert_allclose(design.inflation(columns[:, :3], columns[:, 3:]), expected)
    idle = np.column_stack([columns[:, 0] - columns[:, 1], np.zeros(100)])
    assert np.isinf(design.inflation(idle, columns)).all()


def test_coefficients_equal_nilearns_own_glm():
    task = calibration.scanned()[0][0].task.drop(columns="other")
    run = design.RunDesign(task, np.ones((len(task), 1)), np.ones(len(task), bool))
    noise = np.random.default_rng(0).normal(size=(len(task), 40))
    series = 500 + signal.lfilter([1], [1, -0.6], noise, axis=0)
    labels, fits = run_glm(100 * (series / series.mean(axis=0) - 1), run.matrix(), "ar1")
    expected = np.empty((task.shape[1], 40))
    for label, fit in fits.items():
        expected[:, labels == label] = fit.theta[:-1]
    plain = run_glm(100 * (series / series.mean(axis=0) - 1), run.matrix(), "ols")[1][0].theta[:-1]
    error = np.abs(design.fit_voxels(run, series) - expected).mean()
    assert error < 0.1 * np.abs(plain - expected).mean()


@pytest.mark.parametrize("duration", [0.0, 1.0])
def test_a_coefficient_is_percent_signal_change_at_the_peak(duration):
    rng = np.random.default_rng(1)
    onsets, heights = np.cumsum(rng.uniform(4, 9, 60)), rng.integers(2, size=60)
    times = 0.75 + 1.5 * np.arange(280)
    trials = pd.DataFrame({"onset": onsets + (1 - duration) / 2, "duration": duration})
    task = design.task_regressors(trials, pd.DataFrame({"node": heights}), times)
    kept = rng.random(280) > 0.1
    bold = (
        1000 + 20 * simulation.evoked(onsets, heights[:, None], times) + rng.normal(size=(280, 50))
    )
    bold[:, 0] = 0
    effects = design.fit_voxels(design.RunDesign(task, np.ones((kept.sum(), 1)), kept), bold[kept])
    assert np.isnan(effects[:, 0]).all()
    assert effects[1, 1:].mean() == pytest.approx(2, rel=0.05)


def test_a_node_gets_a_reason_in_place_of_a_map():
    rng = np.random.default_rng(2)
    people = calibration.people(rng, 3, 64)
    paths = [
        pd.DataFrame(
            {
                "copy": 0.9 * person.trials["target"] + 0.1 * rng.random(64),
                "flat": 0.4,
                **{name: rng.random(64) for name in ("shaky", "alone", "sound")},
            }
        ).add_suffix("_posterior")
        for person in people
    ]
    agreement = pd.Series({"copy": 1, "flat": 0, "shaky": 0.7, "alone": np.nan, "sound": 0.9})
    plan = plan_modulators(people, paths, agreement)
    assert "collinear with the stimuli" in plan["copy"].withheld
    assert "same on every trial" in plan["flat"].withheld
    assert "disagree" in plan["shaky"].withheld
    assert "restarts" in plan["alone"].withheld
    assert plan["sound"].withheld is None
    assert [name for name, node in plan.items() if node.sd] == ["shaky", "alone", "sound"]


def test_the_cluster_table_gives_size_and_centre_of_mass():
    mask, blob = np.ones((10, 10, 10), bool), np.zeros((10, 10, 10))
    blob[1:5, 1:4, 2:4], blob[1, 4:7, 2], blob[5:8, 1:4, 2:4] = 20, 20, -20
    noise = np.random.default_rng(3).normal(size=(2, 12, 1000))
    maps = {"planted": blob.ravel() + noise[0], "empty": noise[1]}
    family = clusters.infer(maps, mask, np.arange(12), permutations=499, rng=lambda: seeded(0))
    affine = nib.affines.from_matvec(np.diag([-2.0, 2, 3]), [10, -20, 5])
    table = family.table(affine)
    assert table["term"].tolist() == ["planted"] * 2
    assert table["voxels"].tolist() == [27, 18]
    assert np.sign(table["peak_t"]).tolist() == [1, -1]
    centres = [ndimage.center_of_mass(blob == value) for value in (20, -20)]
    np.testing.assert_allclose(table[["x", "y", "z"]], nib.affines.apply_affine(affine, centres))
    assert (family.p_corrected("empty") >= family.tests["empty"].p_corrected).all()


@pytest.mark.parametrize("seed", range(3))
def test_slow_drift_alone_yields_no_claim_of_adaptation(seed):
    p = calibration.networks_under_drift(seeded(seed, "drift"), False)
    assert p["conflict_adaptation"] > 0.05
    assert p["memory_gain"] > 0.05


def test_a_planted_region_is_found_and_one_that_follows_the_stimuli_is_not():
    assert min(calibration.maps(seeded(0), True, stimuli=True).values()) <= 0.05
    assert min(calibration.maps(seeded(0), False, stimuli=True).values()) > 0.05
