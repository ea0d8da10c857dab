"""First-level contrast maps as input, as FitLins, HALFpipe and nilearn write them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from affectdyn.errors import listing
from affectdyn.inputs.names import RESAMPLING, VARIANTS, Name
from affectdyn.inputs.runs import Run

UNNAMED_TASK = "unnamed"
"""The task of maps whose names give none, as those of FitLins do not."""
_CONTRAST = ("contrast", "taskcontrast")
_CONTRAST_NAME = re.compile("contrast-(.*?)_[a-zA-Z]+-")
_VARIANCE = re.compile("stat-effect_?var", re.IGNORECASE)
"""Scripts that name maps after nilearn's `effect_variance` give names that begin as effects' do."""
_FOLDERS = ("", "*/", "*/*/", "*/*/*/")
_ONLY_MAPS = (
    "The input is first-level maps, which only the signatures analysis can score. Give fMRIPrep's "
    "output with --derivatives."
)


def effect_maps(root: Path, subject: str = "*") -> Iterator[Path]:
    """A participant's maps of effect sizes. Those of t, z and variance are not scored."""
    for below in _FOLDERS:
        for ending in (".nii.gz", ".nii"):
            pattern = f"sub-{subject}/{below}sub-*contrast-*_stat-effect*_statmap{ending}"
            for file in root.glob(pattern):
                if not _VARIANCE.search(file.name):
                    yield file


def folders_with_maps(folder: Path) -> list[Path]:
    """The folder itself, or else those of FitLins's nodes in it, if they hold such maps."""
    if any(effect_maps(folder)):
        return [folder]
    return [node for node in sorted(folder.glob("node-*")) if any(effect_maps(node))]


def runs_of_maps(root: Path, subjects: Sequence[str]) -> list[Run]:
    """One run for each set of maps that share a participant, session, task and run."""
    scans = defaultdict(list)
    several = len({tuple(_entities(file, VARIANTS)) for file in effect_maps(root)}) > 1
    for subject in subjects:
        for file in sorted(effect_maps(root, subject)):
            pairs = list(Name.of(file).acquisition.without(*_CONTRAST).pairs)
            if "task" not in dict(pairs):
                pairs.insert(2 if "ses" in dict(pairs) else 1, ("task", UNNAMED_TASK))
            scans[Name(tuple(pairs))].append(file)
    return [_run(name, files, several) for name, files in scans.items()]


def _entities(file: Path, keys: Sequence[str]) -> list[str]:
    return list(filter(None, map(Name.of(file).get, keys)))


def _condition(file: Path, with_model: bool) -> str:
    """The contrast's whole name: scripts leave underscores and dots in it, though BIDS does not."""
    found = _CONTRAST_NAME.search(file.name)
    assert found is not None
    return "_".join([*(_entities(file, VARIANTS) if with_model else []), found[1]])


def _run(scan: Name, files: list[Path], several_models: bool) -> Run:
    """A map that names no space is taken to be in MNI space, where HALFpipe's always are.

    Where anyone has maps of `several_models`, everyone's conditions are named after their model.
    """
    spaces = {file: Name.of(file).get("space") for file in files}
    standard = [file for file, space in spaces.items() if (space or "MNI").startswith("MNI")]
    if not standard:
        found = listing(sorted(map(str, set(spaces.values()))))
        return Run(scan, absent=f"The first-level maps of {scan} are not in MNI space: {found}.")

    # Of maps on several grids, those on one are enough.
    grid = min(_entities(file, RESAMPLING) for file in standard)
    chosen = [file for file in standard if _entities(file, RESAMPLING) == grid]
    contrasts = tuple((_condition(file, several_models), file) for file in chosen)
    notes = () if grid else ("Its maps name no space, and were taken to be in MNI space.",)
    return Run(scan, contrasts=contrasts, absent=_ONLY_MAPS, notes=notes)
