"""Schaefer's atlases from TemplateFlow, kept in TEMPLATEFLOW_HOME or the resource folder."""

import os
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from affectdyn.errors import InputError
from affectdyn.inputs.images import read_volume
from affectdyn.resources.download import MIRROR


def schaefer_files(description: str, space: str | None, resources: Path) -> tuple[Path, Path]:
    """The 2 mm image and the table of an atlas such as `400Parcels7Networks`."""
    template = "MNI152NLin6Asym" if space == "MNI152NLin6Asym" else "MNI152NLin2009cAsym"
    home = Path(os.environ.get("TEMPLATEFLOW_HOME") or resources / "templateflow")
    ending = f"atlas-Schaefer2018_desc-{description}_dseg"
    image = home / f"tpl-{template}/tpl-{template}_res-02_{ending}.nii.gz"
    table = home / f"tpl-{template}/tpl-{template}_{ending}.tsv"
    if not _present(image, table):
        with suppress(OSError, RuntimeError):  # Reported below, by what is missing.
            _download(home, template, description, image)
        if not _present(image, table):
            raise InputError(
                f"{image} or its table is missing and could not be downloaded from TemplateFlow. "
                "On a machine with a network, run `affectdyn-fetch --resources DIR --atlas NAME`; "
                "then bring DIR here and pass --resources DIR, with TEMPLATEFLOW_HOME unset."
            )
    return image, table


def _present(image: Path, table: Path) -> bool:
    """TemplateFlow has no checksums, and leaves empty files as placeholders."""
    try:
        read_volume(image)
    except InputError:
        return False
    return table.is_file() and table.stat().st_size > 0


def _download(home: Path, template: str, description: str, image: Path) -> None:
    home.parent.mkdir(parents=True, exist_ok=True)
    # The package fills its home with thousands of placeholders when imported.
    named = os.environ.get("TEMPLATEFLOW_HOME")
    os.environ["TEMPLATEFLOW_HOME"] = str(home)
    try:
        with FileLock(home.with_name(f".{home.name}.lock")):
            from templateflow.client import TemplateFlowClient

            if image.is_file() and not image.is_symlink():
                image.write_bytes(b"")  # The client fetches only what is empty.
            mirror = os.environ.get(MIRROR)
            source = {"s3_root": f"{mirror.rstrip('/')}/templateflow"} if mirror else {}
            client = TemplateFlowClient(root=home, **source)
            query = {"atlas": "Schaefer2018", "desc": description, "suffix": "dseg"}
            client.get(template, resolution=2, extension=".nii.gz", **query)
            client.get(template, extension=".tsv", **query)
    finally:
        if named is None:
            del os.environ["TEMPLATEFLOW_HOME"]
