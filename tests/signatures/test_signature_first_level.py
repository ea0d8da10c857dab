"""Simulated first-level maps as input, through the command."""

import nibabel as nib
import numpy as np
import pytest

from commands import affectdyn, results

AFFINE = np.diag([8.0, 8, 8, 1])
WEIGHTS = np.random.default_rng(3).normal(size=(4, 4, 4)).astype(np.float32)
PLAIN = "sub-{0}/sub-{0}_task-a_contrast-{1}_stat-{2}_statmap.nii.gz"


def add_maps(root, name, sizes, people=range(4), statistic="effect", scale=1):
    """Each contrast is the weight map times its size, with noise. Gives them by person and name."""
    rng, effects = np.random.default_rng(list(people)), {}
    for subject in people:
        for contrast, size in sizes.items():
            values = size * WEIGHTS + rng.normal(size=WEIGHTS.shape)
            effects[subject, contrast] = values
            file = root / "derivatives/glm" / name.format(subject, contrast, statistic)
            file.parent.mkdir(parents=True, exist_ok=True)
            nib.save(nib.Nifti1Image(scale * values, AFFINE), file)
    return effects


def command(root, *words, level="participant", expect=0):
    nib.save(nib.Nifti1Image(WEIGHTS, AFFINE), root / "mine.nii.gz")
    words = ("--signature", root / "mine.nii.gz", *words)
    return affectdyn(root, root / "out", level, *words, expect=expect)


def differences(root):
    for level in ("participant", "group"):
        command(root, level=level)
    return results(root / "out", "signatures").loc["condition_difference"]


def expected(effects, first, second, where=True):
    each = [np.sum(where * WEIGHTS * (effects[s, first] - effects[s, second])) for s in range(4)]
    return pytest.approx(np.mean(each), rel=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "node-runLevel/sub-{0}/sub-{0}_run-1_contrast-{1}_stat-{2}_statmap.nii.gz",
        "sub-{0}/func/task-a/sub-{0}_task-a_feature-glm_taskcontrast-{1}_stat-{2}_statmap.nii.gz",
    ],
    ids=["FitLins", "HALFpipe"],
)
def test_first_level_maps_are_scored_and_compared(tmp_path, name):
    for statistic, scale in (("z", 9), ("effect_variance", 5), ("effect", 1)):
        effects = add_maps(tmp_path, name, {"heat": 2, "warmth": 0}, range(4), statistic, scale)
    found = differences(tmp_path).loc["mine: heat vs warmth"]
    assert (found["estimate"], found["n"]) == (expected(effects, "heat", "warmth"), 4)


def test_only_voxels_and_maps_that_can_be_compared_are(tmp_path):
    """One map lacks a slice, another is empty, a third is of an F contrast; names have `_`."""
    effects = add_maps(tmp_path, PLAIN, {"pain_heat": 2, "pain_warm": 2})
    has_slice = np.arange(4)[:, None, None] > 0
    for subject in range(4):
        for contrast, values in (
            ("pain_warm", np.where(has_slice, effects[subject, "pain_warm"], np.nan)),
            ("absent", np.zeros((4, 4, 4))),
            ("anything", np.ones((4, 4, 4, 2))),
        ):
            file = tmp_path / "derivatives/glm" / PLAIN.format(subject, contrast, "effect")
            nib.save(nib.Nifti1Image(values, AFFINE), file)
    assert differences(tmp_path)["estimate"].to_dict() == {
        "mine: pain_heat vs pain_warm": expected(effects, "pain_heat", "pain_warm", has_slice)
    }
    assert "not scored: absent, anything" in (tmp_path / "out/group.html").read_text()


def test_a_model_that_everyone_has_is_compared_in_everyone(tmp_path):
    for feature, people in (("simple", range(6)), ("aroma", range(3))):
        name = PLAIN.replace("_contrast", f"_feature-{feature}_taskcontrast")
        add_maps(tmp_path, name, {"heat": 2, "warmth": 0}, people)
    assert differences(tmp_path).at["mine: simple_heat vs simple_warmth", "n"] == 6


@pytest.mark.parametrize("named", [False, True], ids=["found", "given with --derivatives"])
@pytest.mark.parametrize(
    ("nodes", "statistic", "mend"),
    [([""], "z", "only maps of effect sizes"), (["node-run/", "node-subject/"], "effect", "node")],
)
def test_maps_that_cannot_be_taken_get_a_message_with_the_mend(
    tmp_path, nodes, statistic, mend, named
):
    for node in nodes:
        add_maps(tmp_path, node + PLAIN, {"heat": 2}, statistic=statistic)
    words = ("--derivatives", tmp_path / "derivatives/glm") if named else ()
    text = " ".join(command(tmp_path, *words, expect=2).text.split())
    assert mend in text.replace(str(tmp_path), "") and "Give the folder that fMRIPrep" not in text
