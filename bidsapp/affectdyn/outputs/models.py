"""Saved models: a folder of JSON, TSV, NIfTI and .npy files, never a pickle."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from affectdyn import __version__
from affectdyn.errors import InputError, listing
from affectdyn.inputs.images import read_volume
from affectdyn.inputs.text import read_json
from affectdyn.outputs.batch import Batch
from affectdyn.outputs.tables import load_table

FORMAT_VERSION = 1
CARD = "model.json"


class Card(BaseModel):
    """What model.json says."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    affectdyn_version: str = __version__
    analysis: str
    task: str
    repetition_time: float | None = Field(gt=0, le=30)
    n_participants: int
    settings: dict[str, Any]
    """Features, atlas and denoising. Applying the model takes them over, or refuses."""
    details: dict[str, Any] = {}
    files: dict[str, str] = {}
    """The sha256 of each other file in the folder."""


@dataclass(frozen=True)
class SavedModel:
    """A model folder whose files have all been verified."""

    folder: Path
    card: Card
    label: str
    """Letters and digits that stand for the model's content, for use in file names."""

    def file(self, name: str) -> Path:
        if name not in self.card.files:
            raise InputError(
                f"The model in {self.folder} lacks {name}. Copy the whole folder again."
            )
        return self.folder / name

    def table(self, name: str, *text: str) -> pd.DataFrame:
        return load_table(self.file(name), text=text)

    def array(self, name: str) -> NDArray:
        try:
            return np.array(np.load(self.file(name), mmap_mode="r", allow_pickle=False))
        except (OSError, ValueError, EOFError):
            raise InputError(
                f"{self.folder / name} is not an array of numbers. Save the model again."
            ) from None

    def image(self, name: str) -> nib.Nifti1Image:
        return read_volume(self.file(name), several=True)


def save_model(batch: Batch, folder: Path, card: Card) -> None:
    """Add the card. Call it once the model's other files are in the batch, under `folder`."""
    files = {
        Path(name).relative_to(folder).as_posix(): hashlib.sha256(content).hexdigest()
        for name, content in sorted(batch.contents.items())
        if Path(name).is_relative_to(folder)
    }
    batch.json(folder / CARD, card.model_copy(update={"files": files}).model_dump())


def load_model(path: Path) -> SavedModel:
    """Open a model's folder, its model.json, or a folder that holds exactly one model."""
    cards = (
        [path]
        if path.is_file()
        else [path / CARD]
        if (path / CARD).is_file()
        else sorted(path.rglob(CARD))
    )
    if len(cards) != 1:
        found = (
            f"It holds {listing(str(card.parent) for card in cards)}; name one."
            if cards
            else "Give a `model` folder from under group/ of an earlier run."
        )
        raise InputError(f"--model {path} is not one saved model. {found}")
    (file,) = cards
    content = read_json(file)
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{file} has format version {version}, from a later affectdyn. Upgrade to read it."
        )
    try:
        card = Card.model_validate({"format_version": None, **content})
    except ValidationError as error:
        keys = listing(str(problem["loc"][0]) for problem in error.errors())
        raise InputError(
            f"{file} is not a whole affectdyn model: see its {keys}. Save it again."
        ) from None
    for name, expected in card.files.items():
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        if (
            not inside
            or not (part := file.parent / name).is_file()
            or hashlib.sha256(part.read_bytes()).hexdigest() != expected
        ):
            raise InputError(
                f"{file.parent / name} is missing or has changed. Copy the model's whole folder "
                "again."
            )
    return SavedModel(
        file.parent, card, hashlib.sha256(card.model_dump_json().encode()).hexdigest()[:8]
    )


def keep_copy(model: SavedModel, root: Path) -> SavedModel:
    """Copy an applied model into the derivatives, which then stand on their own."""
    folder, batch = Path("models") / f"{model.card.analysis}-{model.label}", Batch(root)
    for name in model.card.files:
        batch.raw(folder / name, (model.folder / name).read_bytes())
    batch.json(folder / CARD, model.card.model_dump())
    batch.commit()
    return SavedModel(root / folder, model.card, model.label)
