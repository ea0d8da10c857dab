"""XCP-D's parcel series, in both its namings: `atlas-` from version 26, `seg-` before."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from affectdyn.errors import InputError, Refusal, listing
from affectdyn.inputs.index import IMAGE, Index
from affectdyn.inputs.names import Name
from affectdyn.inputs.runs import ParcelFiles
from affectdyn.inputs.tables import read_table
from affectdyn.settings import UserFile

PREFERRED_PARCELS = 400


def atlas_of(file: Path) -> str | None:
    name = Name.of(file)
    return name.get("atlas") or name.get("seg")


def choose_series(
    index: Index, subjects: list[str], asked: UserFile | str | None
) -> dict[str, list[Path]]:
    """Each participant's series in one atlas: the one asked for, or that nearest 400 parcels.

    Nothing is returned where the folder has fMRIPrep's images.
    """
    by_atlas: dict[str, list[Path]] = defaultdict(list)
    for subject in subjects:
        images = index.files(subject, "bold", *IMAGE)
        if any(Name.of(image).get("desc") == "preproc" for image in images):
            return {}
        for file in index.files(subject, "timeseries", ".tsv"):
            if (atlas := atlas_of(file)) and Name.of(file).get("stat") in ("mean", None):
                by_atlas[atlas].append(file)
    if not by_atlas:
        return {}
    if asked is None:
        atlas = min(sorted(by_atlas), key=lambda one: _distance(by_atlas[one]))
    else:
        matching = [one for one in by_atlas if one.casefold() == str(asked).casefold()]
        if not matching:
            shown = asked.path if isinstance(asked, UserFile) else asked
            raise Refusal(
                f"{index.root} holds parcel series, and none in the atlas {shown}. "
                f"Give --atlas one of: {listing(sorted(by_atlas), most=20)}."
            )
        atlas = matching[0]

    # XCP-D may add a file that joins a task's runs. It would count every volume twice.
    names = [Name.of(file) for file in by_atlas[atlas]]
    joined = {
        name.without(*parts).key
        for name in names
        for parts in (["run"], ["dir"], ["run", "dir"])
        if name.without(*parts) != name
    }
    series = defaultdict(list)
    for file, name in zip(by_atlas[atlas], names, strict=True):
        if name.key not in joined:
            series[name.get("sub") or ""].append(file)
    return series


def _distance(files: list[Path]) -> float:
    for file in files:
        try:
            return abs(len(read_table(file).columns) - PREFERRED_PARCELS)
        except InputError:
            continue  # The run itself will report it.
    return float("inf")


def companions(series: Path, index: Index) -> tuple[ParcelFiles, Path | None]:
    """The files that come with a series, and its motion table."""
    name, atlas = Name.of(series), atlas_of(series) or ""

    def beside(suffix: str) -> Path | None:
        files = index.files(name.get("sub"), suffix, ".tsv")
        same = (file for file in files if Name.of(file).acquisition.key == name.acquisition.key)
        return next(same, None)

    table, image = _atlas_files(index.root, atlas, name.get("space"))
    return ParcelFiles(series, atlas, table, image, beside("outliers")), beside("motion")


@cache
def _atlas_files(root: Path, atlas: str, space: str | None) -> tuple[Path | None, Path | None]:
    files = [
        file
        for folder in ("sourcedata/atlases", "atlases")
        for file in sorted((root / folder).rglob("*_dseg.*"))
        if atlas_of(file) == atlas
    ]

    def space_of(file: Path) -> str:
        return Name.of(file).get("space") or Name.of(file).get("tpl") or ""

    files.sort(key=lambda file: space_of(file) != space)
    tables = (file for file in files if file.suffix == ".tsv")
    images = (f for f in files if f.name.endswith(IMAGE) and space_of(f).startswith("MNI152"))
    return next(tables, None), next(images, None)
