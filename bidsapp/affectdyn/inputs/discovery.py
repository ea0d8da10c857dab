"""Find each scan once, in one space, with the files that belong to it."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from affectdyn.errors import InputError, Refusal, listing
from affectdyn.inputs import xcpd
from affectdyn.inputs.index import IMAGE, Index, find_derivatives, subjects_in
from affectdyn.inputs.names import DERIVED, RESAMPLING, Name, comparable
from affectdyn.inputs.runs import Companion, Run
from affectdyn.inputs.selection import Selection
from affectdyn.settings import Settings

PREFERRED_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")
_MEND_SPACE = "Run fMRIPrep again with --output-spaces MNI152NLin6Asym:res-2."


def discover(settings: Settings) -> list[Run]:
    """The selected runs, in order of name. A scan with events but no usable image is one too.

    Raises
    ------
    Refusal
        If the folder is not a dataset, or the selection matches nothing.
    """
    selection = Selection.of(settings)
    root = find_derivatives(settings.bids_dir, settings.derivatives)
    everyone = sorted({*subjects_in(settings.bids_dir), *subjects_in(root)})
    if not everyone:
        raise Refusal(
            f"{settings.bids_dir} has no sub-* folder, and none under derivatives/fmriprep or "
            "derivatives/xcp_d. Give the top folder of the BIDS dataset, or of fMRIPrep's output. "
            f"Found there: {listing(sorted(entry.name for entry in settings.bids_dir.glob('*')))}."
        )
    subjects = [subject for subject in everyone if selection.admits_value("sub", subject)]
    by_label = Selection(tuple(one for one in selection.conditions if one[0] == "sub"))
    if unknown := by_label.unmatched([Name((("sub", label),)) for label in everyone], root):
        raise Refusal(*unknown)

    derived = Index(root, subjects)
    raw = derived if root == settings.bids_dir else Index(settings.bids_dir, subjects)
    series = xcpd.choose_series(derived, subjects, settings.atlas)
    scans: dict[frozenset, list[Path]] = defaultdict(list)
    for subject in subjects:
        images = derived.files(subject, "bold", *IMAGE)
        for file in [*filter(_is_preprocessed, images), *series.get(subject, ())]:
            scans[Name.of(file).acquisition.key].append(file)
    runs = [_choose(files, selection, derived) for files in scans.values()]
    runs += _events_alone(raw, subjects, runs, root)
    if not runs:
        raise Refusal(
            f"No preprocessed run is in {root}. Expected fMRIPrep's *_desc-preproc_bold.nii.gz or "
            "XCP-D's *_stat-mean_timeseries.tsv under derivatives/fmriprep or derivatives/xcp_d; "
            "name another folder with --derivatives. fMRIPrep writes those images only with "
            "--level full, and needs --output-spaces MNI152NLin6Asym:res-2."
        )
    if unknown := selection.unmatched([run.name for run in runs], root):
        raise Refusal(*unknown)
    selected = [_complete(run, raw, derived) for run in runs if selection.admits_scan(run.name)]
    if not selected:
        found = listing((str(run.name) for run in runs), most=4)
        raise Refusal(f"No run in {root} matches the selection ({selection}). Found: {found}.")
    return sorted(selected, key=lambda run: str(run.name))


def _is_preprocessed(image: Path) -> bool:
    name = Name.of(image)
    return name.get("desc") == "preproc" and name.get("part") in (None, "mag")


def _choose(files: list[Path], selection: Selection, derived: Index) -> Run:
    """Of one scan's files, take the one in the best space and resolution."""
    scan = Name.of(files[0]).acquisition
    spaces = listing(sorted(Name.of(file).get("space") or "native" for file in files))
    standard = [file for file in files if _is_standard(file, selection)]
    if not standard:
        absent = f"{scan} is not in an MNI152 space (found: {spaces}), as the maps are."
        return Run(scan, absent=f"{absent} {_MEND_SPACE}")
    admitted = [file for file in standard if selection.admits(Name.of(file))]
    if not admitted:
        found = listing(
            str(Name.of(file).without(*dict(scan.pairs), *DERIVED)) for file in standard
        )
        return Run(scan, absent=f"{scan} has no image that matches {selection}. Found: {found}.")
    best = min(admitted, key=_preference)
    name = Name.of(best).without(*DERIVED)
    if name.get("echo") and len({Name.of(file).get("echo") for file in admitted}) > 1:
        return Run(
            scan,
            absent=f"{scan} has an image for each echo and no combined one. "
            'Choose one with --bids-filter-file, as in {"bold": {"echo": 2}}.',
        )
    if not best.name.endswith(IMAGE):
        parcels, motion = xcpd.companions(best, derived)
        return Run(name, parcels=parcels, confounds=motion)
    subject = name.get("sub")
    masks = [m for m in derived.files(subject, "mask", *IMAGE) if Name.of(m).get("desc") == "brain"]
    tables = derived.files(subject, "timeseries", ".tsv") + derived.files(
        subject, "regressors", ".tsv"
    )
    return Run(
        name,
        bold=best,
        mask=_closest(name, (mask for mask in masks if _grid(Name.of(mask)) == _grid(name))),
        confounds=_closest(name, (t for t in tables if Name.of(t).get("desc") == "confounds")),
        grey_matter=_grey_matter(name, derived),
    )


def _is_standard(file: Path, selection: Selection) -> bool:
    """Parcel series need no map to be resampled. Other MNI templates count only when named."""
    space = Name.of(file).get("space") or ""
    named = any(entity == "space" and space in values for entity, values in selection.conditions)
    return not file.name.endswith(IMAGE) or space.startswith("MNI" if named else "MNI152")


def _preference(file: Path) -> tuple:
    name = Name.of(file)
    space, resolution = name.get("space"), comparable("res", name.get("res") or "")
    rank = PREFERRED_SPACES.index(space) if space in PREFERRED_SPACES else len(PREFERRED_SPACES)
    return (name.get("echo") is not None, rank, space or "", resolution != "2", resolution, file)


def _grid(name: Name) -> set[tuple[str, str]]:
    return {pair for pair in name.key if pair[0] in RESAMPLING}


def _closest(name: Name, candidates: Iterable[Path]) -> Path | None:
    """The same scan's file that shares most entities with the run, and has none that differ."""
    same = [
        file
        for file in candidates
        if Name.of(file).acquisition.key == name.acquisition.key
        and Name.of(file).without("desc").key <= name.key
    ]
    return max(same, key=lambda file: len(Name.of(file).pairs), default=None)


def _grey_matter(name: Name, derived: Index) -> Path | None:
    """The participant's grey-matter map in the run's space, from its own session if it has one."""
    maps = [
        file
        for file in derived.files(name.get("sub"), "probseg", *IMAGE)
        if (Name.of(file).get("label"), Name.of(file).get("space")) == ("GM", name.get("space"))
    ]
    return max(maps, key=lambda file: len(Name.of(file).key & name.key), default=None)


def _events_alone(raw: Index, subjects: list[str], runs: list[Run], root: Path) -> list[Run]:
    """Runs known only by an events file that no preprocessed run inherits."""
    used = {file for run in runs for file in raw.applying(run.name, "events", ".tsv")}
    files = [file for subject in subjects for file in raw.files(subject, "events", ".tsv")]
    names = {Name.of(file).acquisition.key: Name.of(file) for file in files if file not in used}

    def absent(name: Name) -> str:
        """Where there are events alone, all runs share one reason, and it is given once."""
        which = f" of {name}" if runs else ""
        return (
            f"{root} has no preprocessed image{which}. fMRIPrep's output is looked for in "
            "derivatives/fmriprep, or at --derivatives."
        )

    return [Run(name, absent=absent(name)) for name in names.values() if name.get("task")]


def _complete(run: Run, raw: Index, derived: Index) -> Run:
    """Add timing, events and recordings. A bad sidecar is the fault of its own runs alone."""
    events = raw.applying(run.name, "events", ".tsv")
    run = replace(run, events=events[-1] if events else None)
    try:
        data = run.parcels.series if run.parcels else run.bold
        own = (
            derived.metadata(Name.of(data), "timeseries" if run.parcels else "bold") if data else {}
        )
        repetition_time = _seconds(raw.metadata(run.name, "bold") | own, "RepetitionTime", run)
        start_time = _seconds(own, "StartTime", run)
        if repetition_time is not None and not 0.02 <= repetition_time <= 30:
            raise InputError(
                f"The sidecar of {data or run.name} gives RepetitionTime {repetition_time:g}. "
                "Give it in seconds."
            )
        return replace(
            run,
            repetition_time=repetition_time,
            start_time=repetition_time / 2
            if repetition_time and start_time is None
            else start_time,
            physio=_recordings(run.name, "physio", raw),
            stim=_recordings(run.name, "stim", raw),
        )
    except InputError as error:
        return replace(run, fault=str(error))


def _seconds(metadata: dict[str, Any], key: str, run: Run) -> float | None:
    if (value := metadata.get(key)) is None:
        return None
    try:
        if isinstance(value, bool) or not math.isfinite(seconds := float(value)):
            raise ValueError
    except (TypeError, ValueError):
        raise InputError(
            f"The sidecar of {run.name} gives {key} as {value!r}. Give a number of seconds."
        ) from None
    return seconds


def _recordings(name: Name, suffix: str, raw: Index) -> tuple[Companion, ...]:
    """The most particular file of each `recording-`. One file serves all of a scan's echoes."""
    files = raw.applying(name, suffix, ".tsv.gz", ".tsv", ignoring=("recording", "echo", "part"))
    latest = {Name.of(file).get("recording"): file for file in files}
    return tuple(
        Companion(file, raw.metadata(Name(name.pairs + Name.of(file).pairs), suffix))
        for file in latest.values()
    )
