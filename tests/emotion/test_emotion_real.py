"""The two real runs, with the published maps."""

import nibabel as nib
import numpy as np
import pytest
from nilearn import image, maskers, masking, signal

from affectdyn.analyses.emotion.options import PUBLISHED
from commands import affectdyn, read_tsv, results, validator_errors


@pytest.fixture(scope="module")
def out(data_dir, tmp_path_factory):
    out = tmp_path_factory.mktemp("wholebrain")
    options = ["--resources", data_dir / "resources", "--analyses", "emotion"]
    affectdyn(
        data_dir / "wholebrain",
        out,
        "participant",
        *options,
        "--denoise",
        "minimal",
        "--fd-thresh",
        0,
    )
    affectdyn(data_dir / "wholebrain", out, "group", *options)
    return out


@pytest.mark.parametrize(
    ("subject", "tr", "staying"), [("forrest02", 2.0, 0.33), ("rapidtide", 1.5, 0.43)]
)
def test_labels_equal_a_plain_nilearn_computation(data_dir, out, subject, tr, staying):
    func = data_dir / f"wholebrain/derivatives/fmriprep/sub-{subject}/func"
    bold, mask = next(func.glob("*_bold.nii.gz")), next(func.glob("*_mask.nii.gz"))
    smoothed = masking.apply_mask(bold, mask, smoothing_fwhm=6).astype(float)
    cosines = signal.create_cosine_drift(0.0078, tr * np.arange(len(smoothed)))
    residuals = smoothed - cosines @ np.linalg.lstsq(cosines, smoothed, rcond=None)[0]
    weights = []
    for word in PUBLISHED.values():
        published = nib.load(next((data_dir / "resources/kragel2015").glob(f"*_{word}_*.img")))
        finite = nib.Nifti1Image(np.nan_to_num(published.get_fdata()), published.affine)
        resampled = image.resample_to_img(finite, mask, interpolation="linear")
        weights.append(maskers.NiftiMasker(mask, standardize=None).fit_transform(resampled))
    scores = residuals / residuals.std(axis=0, ddof=1) @ np.transpose(weights) * (3 / 3.8) ** 3

    states = read_tsv(next(out.glob(f"sub-{subject}/func/*_desc-emotion_states.tsv")))
    assert list(states) == "state anger contentment fear happiness neutral sadness surprise".split()
    assert (states["state"] == np.take(list(PUBLISHED), scores.argmax(axis=1))).mean() >= 0.97
    np.testing.assert_allclose(states[list(PUBLISHED)], scores, atol=0.002)
    assert (states["state"] == states["state"].shift())[1:].mean() == pytest.approx(
        staying, abs=0.015
    )


def test_labels_depend_on_denoising_and_neutral_follows_the_global_signal(out):
    for file in out.glob("sub-*/func/*_sensitivity.tsv"):
        table = read_tsv(file).set_index(["strategy", "state"])
        assert 0.45 < table.loc[("standard", "neutral"), "agreement"] < 0.75
        assert table.loc[("minimal", "neutral"), "r_global_signal"] == pytest.approx(-0.5, abs=0.15)
        assert table.loc["gsr", "r_global_signal"].abs().max() < 1e-6


def test_one_participant_a_task_gives_estimates_and_reasons_but_no_tests(out, open_report):
    table = results(out, "emotion")
    assert sorted(table.loc[("inertia", "mean"), "task"]) == ["oneback", "rest"]
    assert table["p"].isna().all() and table["ci_low"].isna().all() and (table["n"] == 1).all()
    assert "need 5 unrelated participants; this cohort has 1" in open_report(out / "group.html")
    assert "Kragel and LaBar (2015)" in open_report(out / "sub-forrest02.html")
    assert validator_errors(out) == []
