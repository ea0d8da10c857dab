"""Where nothing usable was found: the kinds of file that are there, and the way in for each."""

import os
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

_MOST_FILES = 20_000
_PASSED_OVER = ("code", "sourcedata", "stimuli", "phenotype", "anat", "fmap", "dwi", "beh", "logs")
_NOT_SERIES = (
    "*_events.tsv *_scans.tsv *sessions.tsv participants.* *confounds* *_physio.* *_stim.* "
    "*_dseg.* *_motion.tsv *_outliers.tsv *_relmat.* *_qc.* *_xfm.* readme* changes* license*"
).split()
_VOLUMES = "run fMRIPrep with --output-spaces MNI152NLin6Asym:res-2"
_NAME_FOLDER = "name the folder that holds their sub-* folders with --derivatives"
_IMPORT = "list them in a manifest for affectdyn-import"
_KINDS = {
    "preprocessed images": (["*_desc-preproc_bold.nii*"], _NAME_FOLDER),
    "denoised images": (
        ["*_desc-denoised_bold.*nii*"],
        f"{_NAME_FOLDER}, and give --denoise xcp_d",
    ),
    "smoothed denoised images": (
        ["*_desc-denoisedsmoothed_bold.*nii*"],
        "each analysis does its own smoothing, so it needs XCP-D's desc-denoised images",
    ),
    "CIFTI parcel series": (
        ["sub-*_atlas-*_timeseries.ptseries.nii", "sub-*_seg-*_timeseries.ptseries.nii"],
        _NAME_FOLDER,
    ),
    "other CIFTI parcel series": (["*.ptseries.nii"], _IMPORT),
    "CIFTI series": (
        ["sub-*_space-fslr_*bold.dtseries.nii"],
        f"{_NAME_FOLDER}; they need the density 91k",
    ),
    "other surface or CIFTI series": (
        ["*.dtseries.nii", "*.func.gii"],
        f"{_VOLUMES}, or with --cifti-output 91k",
    ),
    "first-level maps": (
        ["sub-*contrast-*stat-effect_statmap.nii*"],
        f"{_NAME_FOLDER}; for FitLins, that is one of its node-* folders",
    ),
    "maps of test statistics": (
        ["sub-*contrast-*_statmap.nii*"],
        "only maps of effect sizes are scored, which are named *_stat-effect_statmap.nii.gz",
    ),
    "raw images": (["*_bold.nii*"], _VOLUMES),
    "parcel series": (
        ["sub-*_atlas-*_timeseries.tsv", "sub-*_seg-*_timeseries.tsv"],
        f"{_NAME_FOLDER}, or {_IMPORT}",
    ),
    "MATLAB files": (["*.mat"], f"save each run's parcel series as CSV, and {_IMPORT}"),
    "other tables or arrays": (
        ["*.npy", "*.csv", "*.tsv", "*.1d", "*.txt"],
        f"if they hold parcel series, {_IMPORT}",
    ),
}


def describe_files(*folders: Path) -> str:
    """Sentences on each kind of data in these folders. Empty if there is none."""
    found: dict[str, list[str]] = defaultdict(list)
    for name in _file_names(folders):
        kind = _kind_of(name.casefold())
        if kind:
            found[kind].append(name)
    return " ".join(
        f"There are {kind}, such as {min(found[kind])}: {way_in}."
        for kind, (_, way_in) in _KINDS.items()
        if kind in found
    )


def _kind_of(name: str) -> str | None:
    if any(fnmatchcase(name, pattern) for pattern in _NOT_SERIES):
        return None
    for kind, (patterns, _) in _KINDS.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            return kind
    return None


def _file_names(folders: tuple[Path, ...]) -> list[str]:
    """A few participants' files stand for those of all."""
    names: list[str] = []
    for top in dict.fromkeys(folders):
        for _, inner, files in os.walk(top):
            wanted = sorted(one for one in inner if one[0] != "." and one not in _PASSED_OVER)
            subjects = [one for one in wanted if one.startswith("sub-")]
            inner[:] = [one for one in wanted if not one.startswith("sub-")] + subjects[:3]
            names += (name for name in files if name[0] != ".")
            if len(names) > _MOST_FILES:
                break
    return names
