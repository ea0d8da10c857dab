import numpy as np
import pytest
from nilearn import signal as nilearn_signal
from scipy.signal import butter, lfilter, sosfiltfilt

from affectdyn.errors import InputError, LeftOut
from affectdyn.extraction.denoising import Band, Denoiser
from affectdyn.extraction.low_pass import ORDER, LowPass
from affectdyn.extraction.scan import Scan
from affectdyn.extraction.strategies import STRATEGIES
from commands import read_tsv


def test_one_regression_equals_least_squares_on_nilearns_cosines():
    rng = np.random.default_rng(0)
    kept = rng.random(150) > 0.2
    data, confounds = rng.normal(size=(150, 5)), rng.normal(size=(150, 4)) * [1e-6, 1, 1, 1e6]
    cosines = nilearn_signal.create_cosine_drift(0.0078, 2.0 * np.arange(150))
    design = np.column_stack(
        [confounds / confounds.std(axis=0), cosines, np.vander(np.linspace(-1, 1, 150), 3)]
    )[kept]
    expected = data[kept] - design @ np.linalg.lstsq(design, data[kept], rcond=None)[0]
    denoiser = Denoiser(kept, 2.0, Band(high_pass=0.0078, trend=2), confounds[kept])
    np.testing.assert_allclose(denoiser.clean(data[kept]), expected, atol=1e-8)
    assert denoiser.degrees_of_freedom == pytest.approx(2 * (0.25 - 0.0078) * 2 * kept.sum() - 4)


@pytest.mark.parametrize("cutoff", [0.02, 0.16, 0.4, 0.6, 0.98])
@pytest.mark.parametrize("volumes", [31, 400])
def test_the_low_pass_equals_scipys_butterworth_run_both_ways(cutoff, volumes):
    series = np.random.default_rng(0).normal(size=(volumes, 3)).cumsum(axis=0)
    held = np.pad(series, ((3000, 3000), (0, 0)), mode="edge")
    expected = sosfiltfilt(butter(ORDER, cutoff, output="sos"), held, axis=0)[3000:-3000]
    found = LowPass(np.ones(volumes, bool), cutoff)(series)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_low_pass_keeps_the_band_and_removes_the_rest():
    times = 2.0 * np.arange(400)
    waves = np.sin(2 * np.pi * np.outer(times, [0.003, 0.04, 0.18]))
    denoiser = Denoiser(np.ones(400, bool), 2.0, Band(0.01, 0.1), np.empty((400, 0)))
    slow, kept, fast = denoiser.clean(waves)[20:-20].std(axis=0) / waves.std(axis=0)
    assert slow < 0.1 and kept == pytest.approx(1, abs=0.02) and fast < 0.05


@pytest.mark.parametrize(
    ("tr", "memory"), [(2.0, 0.0), (2.0, 0.5), (2.0, 0.9), (0.8, 0.0), (0.8, 0.6)]
)
@pytest.mark.parametrize("gap", [1, 3, 10])
def test_variance_beside_a_gap_is_within_a_fifth_of_that_elsewhere(gap, tr, memory):
    noise = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(300, 2000)), axis=0)[
        50:
    ]
    kept = np.ones(250, bool)
    kept[100 : 100 + gap] = False
    variance = (
        Denoiser(kept, tr, Band(0.01, 0.1), np.empty((kept.sum(), 0)))
        .clean(noise[kept])
        .var(axis=1)
    )
    np.testing.assert_allclose(variance[[99, 100]] / np.median(variance), 1, atol=0.2)


def test_rounding_error_is_not_standardised_into_signal():
    confounds = np.random.default_rng(0).normal(size=(50, 2))
    series = np.column_stack([np.full(50, 1000.1), 1000 + confounds[:, 0]])
    assert np.isnan(
        Denoiser(np.ones(50, bool), 2.0, Band(), confounds).clean(series, standardise=True)
    ).all()


def test_censoring_rules_and_volume_times(tiny):
    tiny.add(censored=[10, 89])
    table = read_tsv(file := tiny.file("*confounds*.tsv"))
    table.loc[0, "non_steady_state_outlier00"], table.loc[20, "std_dvars"] = 1, 2.5
    table.to_csv(file, sep="\t", index=False, na_rep="n/a")
    (run,) = tiny.runs()

    def censored(**options):
        return list(np.flatnonzero(~Scan(run, tiny.settings(**options)).kept))

    assert censored() == [0, 10, 89]
    assert censored(fd_thresh=0, dummy_scans=0) == []
    assert censored(dvars_thresh=2.4, dummy_scans=2) == [0, 1, 10, 20, 89]
    assert list(Scan(run, tiny.settings(dummy_scans=5)).times[:2]) == [1.0, 3.0]


def test_too_few_degrees_of_freedom_name_a_lighter_strategy(tiny):
    tiny.add(volumes=41)
    scan = Scan(tiny.runs()[0], tiny.settings())
    with pytest.raises(LeftOut, match=r"13\.7 degrees of freedom.*--denoise acompcor"):
        scan.denoiser(STRATEGIES["standard"], Band(high_pass=0.0078))


def test_a_hole_in_a_confound_is_an_error_only_at_a_kept_volume(tiny):
    tiny.add(censored=[10])
    table = read_tsv(file := tiny.file("*confounds*.tsv"))
    table.loc[10, "csf"] = np.nan
    table.to_csv(file, sep="\t", index=False, na_rep="n/a")
    assert Scan(tiny.runs()[0], tiny.settings()).denoiser(
        STRATEGIES["standard"], Band()
    ).basis.shape == (89, 27)
    with pytest.raises(InputError, match="line 12, column 'csf'"):
        Scan(tiny.runs()[0], tiny.settings(fd_thresh=0)).denoiser(STRATEGIES["standard"], Band())
