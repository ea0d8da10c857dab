"""Which files a pooling step wrote, so that its next run leaves none of them stale."""

from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from affectdyn.errors import InputError
from affectdyn.inputs.text import read_json


class Entry(BaseModel):
    files: list[str] = []
    failures: list[str] = []
    models: list[str] = []
    """Labels of the saved models that were applied."""


Manifest = dict[str, Entry]


def participant_manifest(subject: str) -> Path:
    """Its entries are by analysis."""
    return Path(f"sub-{subject}", f"sub-{subject}_desc-pooled_qc.json")


def group_manifest(analysis: str) -> Path:
    """Its entries are by task."""
    return Path("group", analysis, "manifest.json")


def read_manifest(file: Path) -> Manifest:
    try:
        return TypeAdapter(Manifest).validate_python(read_json(file)) if file.is_file() else {}
    except ValidationError:
        raise InputError(f"{file} is damaged. Delete it and run the command again.") from None


def dump_manifest(manifest: Manifest) -> dict:
    return {key: manifest[key].model_dump() for key in sorted(manifest)}
