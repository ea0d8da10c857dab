"""A dataset's files for the participants asked for, indexed by pybids."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from affectdyn.errors import InputError, Refusal, listing
from affectdyn.inputs.first_level import folders_with_maps
from affectdyn.inputs.names import Name, inherited
from affectdyn.inputs.text import read_json
from affectdyn.settings import XCP_D, Settings

_SUFFIXES = [
    "bold",
    "mask",
    "probseg",
    "timeseries",
    "regressors",
    "motion",
    "outliers",
    "events",
    "physio",
    "stim",
]
_OWN_OUTPUT = "*_desc-run_qc.json"
IMAGE = (".nii.gz", ".nii")
DTSERIES = ".dtseries.nii"
PTSERIES = ".ptseries.nii"


def subjects_in(root: Path) -> list[str]:
    return sorted(folder.name[4:] for folder in root.glob("sub-*") if folder.is_dir())


def find_derivatives(settings: Settings) -> Path:
    """The folder of preprocessed data. Where there is no other, it is the dataset itself."""
    bids_dir, given = settings.bids_dir, settings.derivatives
    pipelines = ("xcp_d",) if settings.denoise == XCP_D else ("fmriprep", "xcp_d")
    if given:
        for folder in (given, *(given / pipeline for pipeline in pipelines)):
            if subjects_in(folder):
                return folder
        multiverse = [folder for folder in given.glob("xcp_d-*") if subjects_in(folder)]
        if len(multiverse) == 1:
            return multiverse[0]
        nodes = folders_with_maps(given)
        if len(nodes) == 1:
            return nodes[0]
        if nodes:
            raise Refusal(
                f"Several nodes of {given} hold first-level maps: "
                f"{listing(node.name for node in nodes)}. Give one of them to --derivatives."
            )
        raise Refusal(
            f"--derivatives {given} has no sub-* folder. Give the folder that fMRIPrep or XCP-D "
            f"wrote. Found there: {listing(sorted(entry.name for entry in given.glob('*')))}."
        )
    for pipeline in pipelines:
        named = {
            inner
            for folder in bids_dir.glob("derivatives/*")
            if folder.name.casefold().replace("xcp-d", "xcp_d").startswith(pipeline)
            for inner in (folder, folder / pipeline, *folder.glob(f"{pipeline}-*"))
            if subjects_in(inner)
        }
        if (exact := bids_dir / "derivatives" / pipeline) in named:
            return exact
        if len(named) > 1:
            raise Refusal(
                f"Several folders hold {pipeline} output: {listing(sorted(map(str, named)))}. "
                "Choose one with --derivatives."
            )
        if named:
            return named.pop()
    with_series = [folder for folder in bids_dir.glob("derivatives/*/") if _has_series(folder)]
    has_own_data = _has_series(bids_dir) or _has(bids_dir, "*_desc-preproc_bold.nii*")
    candidates = with_series
    if not (with_series or has_own_data or folders_with_maps(bids_dir)):
        others = (one for one in bids_dir.glob("derivatives/*/") if not _has(one, _OWN_OUTPUT))
        candidates = [found for folder in others for found in folders_with_maps(folder)]
    return candidates[0] if len(candidates) == 1 and not has_own_data else bids_dir


def functional_files(root: Path, pattern: str) -> Iterator[Path]:
    """Everyone's files in `func/` that match a pattern, found one by one without an index."""
    for level in ("", "ses-*/"):
        yield from root.glob(f"sub-*/{level}func/{pattern}")


def _has(root: Path, pattern: str) -> bool:
    return any(functional_files(root, pattern))


def _has_series(root: Path) -> bool:
    """Whether a folder holds parcel series that affectdyn did not write itself."""
    found = any(_has(root, f"*_{entity}-*_timeseries.tsv") for entity in ("atlas", "seg"))
    return found and not _has(root, _OWN_OUTPUT)


def _suffix(file: Path) -> str:
    return file.name.partition(".")[0].rpartition("_")[2]


def _participants_files(root: Path, subjects: list[str]) -> list[Path]:
    """pybids visits each folder in the one it is given, so a lone participant's is given alone."""
    from bids import BIDSLayout, BIDSLayoutIndexer

    top, own, others = root, "/sub-[^/]+", []
    if len(subjects) == 1:
        top, own = root / f"sub-{subjects[0]}", ""
    else:
        others = [rf"^/(?!sub-({'|'.join(map(re.escape, subjects))})(/|$))."]
    if not top.is_dir():
        return []
    ignore = [
        *others,
        r"/\.",
        rf"^{own}/(ses-[^/]+/)?(?!ses-|func(/|$)|anat(/|$)|beh(/|$))[^/.]+(/|$)",
        rf"_(?!({'|'.join(_SUFFIXES)})\.(nii|tsv|json|[dp]tseries))[^/_.]+\.[^/_]+$",
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        patterns = list(map(re.compile, ignore))
        indexer = BIDSLayoutIndexer(validate=False, index_metadata=False, ignore=patterns)
        try:
            layout = BIDSLayout(top, validate=False, is_derivative=True, indexer=indexer)
        except ValueError as error:
            read_json(root / "dataset_description.json")
            raise InputError(f"{top} cannot be indexed: {error}") from None
    found = layout.get(suffix=_SUFFIXES, return_type="filename")
    return [top / Path(file).relative_to(layout.root) for file in found]


def shallow_files(root: Path, subjects: list[str]) -> list[Path]:
    """The participants' files that a scan can inherit, found without the cost of loading pybids."""
    patterns = ("sub-*.*", "func/sub-*.*", "ses-*/sub-*.*", "ses-*/func/sub-*.*")
    folders = [root / f"sub-{subject}" for subject in subjects]
    return [file for folder in folders for pattern in patterns for file in folder.glob(pattern)]


class Index:
    """Files by participant and suffix.

    pybids walks and classifies the participants' files. Entities and inheritance are then worked
    out from the names, because pybids drops `cohort-` and `stat-`, tells `res-2` from `res-02`, and
    stops at any one malformed sidecar.
    """

    def __init__(
        self,
        root: Path,
        subjects: list[str],
        list_files: Callable[[Path, list[str]], list[Path]] = _participants_files,
    ) -> None:
        self.root = root
        shared = [
            file
            for file in root.iterdir()
            if not file.name.startswith(("sub-", ".")) and _suffix(file) in _SUFFIXES
        ]
        self._files: dict[tuple[str | None, str], list[Path]] = defaultdict(list)
        for file in (*shared, *list_files(root, subjects)):
            self._files[Name.of(file).get("sub"), _suffix(file)].append(file)

    def files(self, subject: str | None, suffix: str, *extensions: str) -> list[Path]:
        """A participant's own files, or with None those at the top of the dataset."""
        endings = tuple(f"{suffix}{extension}" for extension in extensions)
        return sorted(file for file in self._files[subject, suffix] if file.name.endswith(endings))

    def applying(
        self, name: Name, suffix: str, *extensions: str, ignoring: tuple[str, ...] = ()
    ) -> list[Path]:
        """The files that a run inherits, from general to particular.

        A file serves only its own folder and those below, so none in `beh/` serves a scan.
        """
        candidates = self.files(None, suffix, *extensions)
        own = self.files(name.get("sub"), suffix, *extensions)
        candidates += [file for file in own if self._is_above(file, name)]
        return inherited(name, candidates, ignoring=ignoring)

    def _is_above(self, file: Path, name: Name) -> bool:
        """Whether a participant's file is in the scan's folder, or in one that holds it."""
        session = name.get("ses")
        return all(
            folder in ("func", f"ses-{session}") or (folder.startswith("ses-") and not session)
            for folder in file.relative_to(self.root).parts[1:-1]
        )

    def metadata(self, name: Name, suffix: str) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        # Before version 23, fMRIPrep gave a CIFTI file a second sidecar.
        for sidecar in self.applying(name, suffix, ".json", ".dtseries.json"):
            merged |= read_json(sidecar)
        return merged
